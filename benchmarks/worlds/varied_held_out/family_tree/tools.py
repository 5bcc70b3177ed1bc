"""Births, deaths and children recorded in one family's tree."""

PEOPLE = {
    "ottilie": {"born": 1868, "died": 1951, "birthplace": "Bremen"},
    "ambrose": {"born": 1891, "died": 1958, "birthplace": "Hull"},
    "hedwig": {"born": 1894, "died": 1983, "birthplace": "Lubeck"},
    "cornelius": {"born": 1897, "died": 1969, "birthplace": "Grimsby"},
    "mabel": {"born": 1902, "died": 1976, "birthplace": "Whitby"},
    "rosalind": {"born": 1926, "died": 2011, "birthplace": "Dundee"},
}
CHILDREN = {"ottilie": ["Ambrose", "Hedwig", "Cornelius", "Mabel"], "cornelius": ["Rosalind"]}


def _key(name: str) -> str:
    key = name.strip().lower()
    if key not in PEOPLE:
        raise ValueError(f"{name} does not appear in the tree")
    return key


def person(first_name: str) -> dict:
    """Get a relative's years of birth and death and their birthplace."""
    return dict(PEOPLE[_key(first_name)])


def children_of(first_name: str) -> list[str]:
    """Get the names of a relative's children."""
    return list(CHILDREN.get(_key(first_name), []))
