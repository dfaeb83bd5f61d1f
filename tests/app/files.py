"""Files as people keep them, each of which leaves something to be asked."""

import numpy as np
import pandas as pd

from sojourn.clinical.examples import example_cohort, example_diary

MARKUP = "<img src=x onerror=alert(1)>"


def messy_diary():
    """A log from European Excel, with a title, headaches, and no day past the 12th."""
    rng = np.random.default_rng(1)
    rows = ["Zoë's diary;;", "", "Seizure date;Type;Notes"]
    for month in range(1, 13):
        for day in range(1, 13):
            kinds = rng.choice(
                ["Focal", "Focal", "Headache"], rng.poisson(1.5 if month < 5 else 0.4)
            )
            rows += [f"{day:02}/{month:02}/2024;{kind};" for kind in kinds]
    rows.append(f"12/12/2024;{MARKUP};")
    return "\r\n".join(rows).encode("cp1252")


def clinic():
    """Two diaries that list only the weeks with seizures."""
    diaries = {who: example_diary(n).head(20) for n, who in enumerate(["Ann/1 #2", MARKUP])}
    table = pd.concat(diaries, names=["patient"]).reset_index("patient").query("seizures > 0")
    return table.drop(index=3, errors="ignore").to_csv(index=False).encode()


def cohort():
    """Visits with no column that is plainly the patient, and one visit entered twice."""
    table = example_cohort().query("patient <= 25")[["patient", "month", "gait"]]
    table = pd.concat([table, table.head(1).assign(gait=5)]).rename(columns={"patient": "who"})
    return table.to_csv(index=False).encode()
