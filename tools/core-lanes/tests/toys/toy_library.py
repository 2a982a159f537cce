"""The user's own code, behind their adapter."""


def keep(texts):
    return texts
