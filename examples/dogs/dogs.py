WEIGHTS = {"scottish terrier": 20, "border collie": 37, "toy poodle": 7, "bulldog": 51}


def average_dog_weight(breed: str) -> str:
    """Give the average weight of a dog breed."""
    weight = WEIGHTS.get(breed.strip().lower())
    return f"Unknown breed: {breed}" if weight is None else f"A {breed} weighs {weight} lbs"
