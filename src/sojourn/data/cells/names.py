"""What the words in a column's name say."""

from collections.abc import Collection

from sojourn.data.options import words


def vocabulary(text: str) -> frozenset[str]:
    """These words and their plurals."""
    return frozenset(form for word in text.split() for form in (word, word + "s"))


PATIENT = vocabulary(
    "id pid patient patientid subject subjectid subjid usubjid participant person child patno ptnum"
)
SERIAL = vocabulary("no nr num number code identifier study")
NAME = vocabulary(
    "name surname forename firstname lastname fullname patientname initial who resident client"
)
OF_NAME = vocabulary("first last full given family middle and of the s pt")


def mentions(name: str, vocabulary: Collection[str]) -> bool:
    """Whether a column's name has any of these words."""
    return any(word in vocabulary for word in words(name))


def names_patients(name: str) -> bool:
    """Whether a column's name is one such as "id" or "Subject no."."""
    return mentions(name, PATIENT) and set(words(name)) <= PATIENT | SERIAL


def names_people(name: str) -> bool:
    """Whether a column's name is one such as "Initials" or "Child's name", but not "Drug name"."""
    return mentions(name, NAME) and set(words(name)) <= NAME | OF_NAME | PATIENT
