"""Standings and players of an amateur hockey league."""

TEAMS = {
    "otters": (13, 4, 3, 61),
    "comets": (9, 2, 9, 47),
    "badgers": (7, 6, 7, 53),
    "vikings": (4, 2, 14, 32),
}
PLAYERS = {
    "moreau": ("Otters", 19),
    "sandhu": ("Comets", 23),
    "ferreira": ("Badgers", 16),
    "novak": ("Vikings", 12),
}


def team_season(team: str) -> str:
    """Summarise a team's results and goals this season."""
    key = team.strip().lower().removeprefix("the ")
    if key not in TEAMS:
        return f"No team named {team} plays in this league."
    won, drawn, lost, goals = TEAMS[key]
    return f"The {key.title()} have won {won}, drawn {drawn} and lost {lost}, scoring {goals} goals."


def player_season(surname: str) -> str:
    """Tell which team a player is on and how many goals they have scored."""
    key = surname.strip().lower()
    if key not in PLAYERS:
        return f"No player named {surname} is on a roster."
    team, goals = PLAYERS[key]
    return f"{key.title()} plays for the {team} and has scored {goals} goals."
