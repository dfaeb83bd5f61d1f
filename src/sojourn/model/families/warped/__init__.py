"""Measurements that may be skewed, bounded or heavy-tailed, about a personal course."""
