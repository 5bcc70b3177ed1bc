"""Teachers, fees and ensembles of a music school."""

TEACHERS = {"piano": "Marta", "violin": "Idris", "cello": "Yuki", "flute": "Colm", "drums": "Priya"}
FEES = {"marta": 42, "idris": 38, "yuki": 46, "colm": 29, "priya": 33.5}
ENSEMBLES = {
    "jazz band": ["Theo", "Amara", "Finn", "Lucia", "Omar"],
    "choir": ["Nell", "Jonas", "Ivy", "Ravi", "Greta", "Milo", "Sana"],
    "string quartet": ["Elsa", "Tariq", "Wren", "Hugo"],
}


def _lookup(table, name, what):
    key = name.strip().lower()
    if key not in table:
        raise ValueError(f"Unknown {what}: {name}")
    return table[key]


def teacher_for(instrument: str) -> str:
    """Name of the teacher who teaches an instrument."""
    return _lookup(TEACHERS, instrument, "instrument")


def lesson_fee(teacher: str) -> float:
    """Fee in pounds for one lesson with a teacher, given the teacher's first name."""
    return _lookup(FEES, teacher, "teacher")


def ensemble_members(ensemble: str) -> list[str]:
    """Names of the pupils in an ensemble."""
    return list(_lookup(ENSEMBLES, ensemble, "ensemble"))
