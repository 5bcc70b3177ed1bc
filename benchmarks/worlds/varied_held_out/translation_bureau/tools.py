"""Rates, translators and documents of a translation bureau."""

RATES = {
    ("german", "english"): 0.14,
    ("english", "german"): 0.16,
    ("finnish", "english"): 0.21,
    ("english", "korean"): 0.24,
    ("spanish", "english"): 0.11,
}
DOCUMENTS = {
    "DOC-71": {"words": 2400, "source": "Finnish", "target": "English"},
    "DOC-85": {"words": 6150, "source": "German", "target": "English"},
    "DOC-93": {"words": 1350, "source": "English", "target": "Korean"},
}
TRANSLATORS = {
    "german": ["Annika", "Jost", "Wiebke", "Matthias", "Corinna"],
    "finnish": ["Tuuli"],
    "korean": ["Minseo", "Daehyun"],
    "spanish": ["Rocio", "Esteban", "Pilar"],
}


def word_rate(source: str, target: str) -> float | str:
    """Return the price per word in euros for translating from one language into another."""
    pair = (source.strip().lower(), target.strip().lower())
    return RATES.get(pair, f"We do not translate from {source} into {target}.")


def document_summary(reference: str) -> dict | str:
    """Return the word count and languages of a document, given its reference."""
    document = DOCUMENTS.get(reference.strip().upper())
    return dict(document) if document else f"Nothing is filed under {reference}."


def translators_for(language: str) -> list[str]:
    """Return the translators who work with a language other than English."""
    return list(TRANSLATORS.get(language.strip().lower(), []))
