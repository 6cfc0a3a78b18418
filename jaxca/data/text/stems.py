"""Stems, by Snowball's rules for the corpus's language."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import Stemmer
from jaxtyping import Int

from jaxca.errors import JaxcaError

PREFIX = 5
"""The letters that stand in for a stem in the search index, where the stemmer does not know a word's alphabet."""
NO_STEMMER = "none"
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
_ISO_CODES = (
    "aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo "
    "es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka "
    "kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng "
    "nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su "
    "sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu"
)
_per_thread = threading.local()
"""Holds the stemmers, which threads must not share."""


def guess_language(words: Sequence[str], counts: Int[np.ndarray, " words"]) -> str:
    """Return the language whose function words are commonest. English is the default, and spoils no other words."""
    common = {words[i].lower(): int(counts[i]) for i in np.argsort(counts)[-1000:].tolist()}
    found = {code: sum(common.get(word, 0) for word in own.split()) for code, own in _FUNCTION_WORDS.items()}
    best = max(found, key=found.__getitem__)
    return best if found[best] >= LEAST_SHARE * counts.sum() else "en"


def check_language(language: str) -> None:
    """Refuse what is neither an ISO 639-1 code, with or without a region, nor the name of a stemmer."""
    if _stemmer(language) is None and _without_region(language) not in _ISO_CODES.split():
        stemmed = ", ".join(code for code in _ISO_CODES.split() if _stemmer(code))
        raise JaxcaError(
            f"there is no language '{language}'. Give a two-letter ISO 639-1 code. These have stems: {stemmed}. "
            "The words of any other, such as zh, ja or th, stay as they are."
        )


def installed_stemmer(language: str) -> str:
    """Return what a language's stems depend on here: the version of PyStemmer, or `NO_STEMMER`."""
    return NO_STEMMER if _stemmer(language) is None else str(Stemmer.version())


def stems(words: Sequence[str], language: str) -> list[str]:
    """Return each word's stem. A word with a digit or a sign is a code, and stays as it is."""
    stemmer = _stemmer(language)
    if stemmer is None:
        return list(words)
    found = zip(words, stemmer.stemWords(words), strict=True)
    return [word if not stem or (word.isascii() and not word.isalpha()) else stem for word, stem in found]


def shortened(word_stems: Sequence[str]) -> list[str]:
    """Cut to a prefix the stems outside ASCII, so that a search finds their other forms without a stemmer."""
    return [stem if stem.isascii() or not stem[:PREFIX].isalpha() else stem[:PREFIX] for stem in word_stems]


def _stemmer(language: str) -> Any:
    known = vars(_per_thread)
    if language not in known:
        try:
            known[language] = Stemmer.Stemmer(_without_region(language), 0)
        except (KeyError, UnicodeError):
            known[language] = None
    return known[language]


def _without_region(language: str) -> str:
    return language.lower().replace("_", "-").partition("-")[0]
