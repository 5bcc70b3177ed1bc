"""Ratings, teams and season results of a chess club."""

RATINGS = {"anika": 1840, "bruno": 1615, "chidi": 1972, "dagny": 1488, "emil": 1730, "noor": 2056}
RESULTS = {
    "anika": (11, 4, 5),
    "bruno": (7, 6, 9),
    "chidi": (13, 5, 3),
    "dagny": (4, 3, 12),
    "emil": (9, 8, 7),
    "noor": (18, 5, 2),
}
TEAMS = {"falcons": ["Chidi", "Dagny"], "badgers": ["Bruno", "Noor", "Emil"], "otters": ["Anika"]}


def get_rating(player: str) -> int:
    """Current rating of a club member."""
    try:
        return RATINGS[player.strip().lower()]
    except KeyError:
        raise ValueError(f"{player} is not a club member") from None


def get_results(player: str) -> str:
    """A member's wins, draws and losses this season."""
    key = player.strip().lower()
    if key not in RESULTS:
        raise ValueError(f"{player} is not a club member")
    wins, draws, losses = RESULTS[key]
    return f"{key.title()} has {wins} wins, {draws} draws and {losses} losses this season."


def get_team(team: str) -> list[str]:
    """Names of the players in a team."""
    key = team.strip().lower().removeprefix("the ")
    if key not in TEAMS:
        raise ValueError(f"no such team: {team}")
    return list(TEAMS[key])
