"""Monsters, loot and towns of a fantasy adventure game."""

DROPS = {"goblin": "dagger", "troll": "club", "wraith": "amulet", "harpy": "feather", "golem": "ruby"}
VALUES = {"dagger": 26, "club": 17, "amulet": 88, "feather": 7.5, "ruby": 143}
QUESTS = {
    "oakmere": ["Lost Bell", "Night Watch", "Broken Oath", "Old Well", "Grey Rider", "Last Toll"],
    "fellgate": ["Deep Mine", "Iron Gate", "Cold Forge"],
    "saltwick": ["Ghost Ship", "Low Tide", "Black Sail", "Dark Beacon", "Pearl Thief", "Sea Cave", "Red Net"],
}


def _find(table, name, kind):
    try:
        return table[name.strip().lower()]
    except KeyError:
        raise ValueError(f"No {kind} called {name!r}") from None


def monster_drop(monster: str) -> str:
    """The item that a monster drops when it is defeated."""
    return _find(DROPS, monster, "monster")


def item_value(item: str) -> float:
    """How much gold one item sells for."""
    return _find(VALUES, item, "item")


def list_quests(town: str) -> list[str]:
    """Titles of the quests offered in a town."""
    return list(_find(QUESTS, town, "town"))
