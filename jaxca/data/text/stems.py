"""Stems, by Snowball's rules for the corpus's language."""

import threading
from collections.abc import Sequence

import numpy as np
import Stemmer
from jaxtyping import Int

PREFIX = 5
"""The letters that stand in for a stem in the search index, where the stemmer does not know a word's alphabet."""
LEAST_SHARE = 0.04
"""Of all occurrences. With fewer function words than this, as in lists of keywords, the language is not known."""

# Frequent words that tell each language from the others, as they are after case folding.
_FUNCTION_WORDS = {
    "en": "the of and to is that with for it you my",
    "de": "der die und das ist nicht mit ein eine den von ich",
    "fr": "le les des et est une dans pour du qui je pas",
    "es": "el los las y que del por una con es mi para",
    "it": "il di che per non della gli è sono una con un",
    "pt": "o os do da não uma que em com é para um",
    "nl": "het een van en dat niet is op ik zijn voor met",
    "sv": "och att det är som på för inte av med jag till",
    "da": "og at det er som på ikke af med jeg til hvad",
    "no": "og å det er som på ikke av med jeg til hva",
    "fi": "ja on ei että oli se ovat myös mutta kun joka hän",
    "hu": "az és hogy nem egy is meg van volt csak de már",
    "ro": "și în de la cu pe este nu care din să o",
    "tr": "ve bir bu için ile çok daha olarak da de ne gibi",
    "id": "yang dan di dengan untuk tidak ini dari itu dalam saya ke",
    "pl": "w się nie na z że jest do to jak i od",
    "cs": "se na je v že s z to pro ve jsem jako",
    "ru": "и в не на что с я он как по это для",
    "el": "και το να η τησ του την ο με για από είναι",
    "ar": "في من على أن إلى عن التي هذا مع لا ما هو",
    "hi": "के है में की और से का को पर नहीं हैं यह",
    "ta": "ஒரு மற்றும் இந்த என்று இது என அந்த நான் அவர் உள்ள",
}
_stemmers = threading.local()


def guess_language(words: Sequence[str], counts: Int[np.ndarray, " words"]) -> str:
    """Return the language whose function words are commonest. English is the default, and spoils no other words."""
    common = {words[i].lower(): int(counts[i]) for i in np.argsort(counts)[-1000:].tolist()}
    found = {code: sum(common.get(word, 0) for word in own.split()) for code, own in _FUNCTION_WORDS.items()}
    best = max(found, key=found.__getitem__)
    return best if found[best] >= LEAST_SHARE * counts.sum() else "en"


def stems(words: Sequence[str], language: str) -> list[str]:
    """Return each word's stem. A word with a digit or a sign is a code, and stays as it is."""
    known = vars(_stemmers)  # a stemmer must not be shared between threads
    if language not in known:
        try:
            known[language] = Stemmer.Stemmer(language.lower().replace("_", "-").partition("-")[0], 0)
        except (KeyError, UnicodeError):
            known[language] = None
    if known[language] is None:
        return list(words)
    found = zip(words, known[language].stemWords(words), strict=True)
    return [word if not stem or (word.isascii() and not word.isalpha()) else stem for word, stem in found]


def search_terms(word_stems: Sequence[str], language: str) -> list[str]:
    """Shorten to a prefix the stems that no stemmer has worked on, so that a search still finds their other forms."""
    if language != "en" and vars(_stemmers).get(language):
        return list(word_stems)
    return [stem if stem.isascii() or not stem[:PREFIX].isalpha() else stem[:PREFIX] for stem in word_stems]
