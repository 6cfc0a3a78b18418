"""The words that only frame a question. IDF cannot tell them: `how` and `my` are rare in a manual, and say nothing."""

import re
from collections.abc import Sequence

_WORDS = {
    "en": """
        a about am an and any are as at be been by can could did do does for from had has have he here how i i'd i'm
        i've if in into is it it's its me might my of on or our she should so some that the their them there these
        they this those to was we were what what's when where which who whom why will with would you your
    """,
    "de": """
        aber als am an auf aus bei bin das dass dem den der des die ein eine einem einen einer eines er es für gibt
        habe haben hat hatte ich im in ist kann können man mein meine meinen mich mir mit oder sich sie sind und
        viel viele vom von wann war waren warum was welche welchem welchen welcher welches wem wen wer werden wie
        wir wird wo wurde wurden zu zum zur
    """,
    "fr": """
        à au aux avec ce ces cette combien comment dans de des du elle en est est-ce et il ils je la le les ma me
        mes mon nous on ou où par peut pour pourquoi puis-je quand que quel quelle quelles quels qui quoi sont sur
        un une vous
    """,
    "es": """
        a al como cómo con cual cuál cuáles cuando cuándo cuánto cuántos de del donde dónde el en era es fue la las
        lo los me mi mis o para por puedo que qué quien quién se son su sus un una y yo
    """,
    "it": """
        a al che chi come con cosa da dei del della di dove e è gli i il in io la le lo mi mia mio o per perché
        posso qual quale quali quando quanti quanto si sono su un una
    """,
    "pt": """
        a ao as com como da das de do dos e é em eu foi me meu minha na no o onde os ou para por posso quais qual
        quando quanto quantos que quem são se um uma
    """,
    "nl": """
        aan dat de die een en er hoe hoeveel het ik in is je kan met mijn of op te van voor waar waarom wanneer was
        wat we welk welke wie wordt zijn
    """,
    "ru": """
        был была были было в во где для зачем и из или к как какая какие каким каких какое какой какого какую кем
        когда кто ли мне можно мой моя мы на о от по почему с сколько у чего чем что это я
    """,
    "tr": "ben benim bir bu da de hangi hangisi için ile kaç kim kimdir mi mı mu mü nasıl ne neden nedir nerede ve",
    "ar": "أن أي أين إلى التي الذي على عن في كان كانت كم كيف لماذا ما ماذا متى من هل هو هي",
    "hi": """
        और कब कहाँ का कितना कितने कितनी किस किसने किसे की के कैसे को कौन क्या
        क्यों था थी थे ने पर में मैं से है हैं
    """,
}
_SETS = {language: frozenset(words.split()) for language, words in _WORDS.items()}
_CHINESE = "为什么|為什麼|什么|什麼|怎么|怎麼|多少|请问|請問|[哪谁誰吗嗎]"
_THAI = "อะไร|อย่างไร|เท่าไร|เท่าใด|ที่ไหน|เมื่อใด|ใคร"
_UNSPACED = re.compile(f"{_CHINESE}|{_THAI}")
"""The question words of Chinese and Thai, which no space sets apart."""
_PUNCTUATION = "?!.,:;¿¡؟،"


def without_function_words(words: Sequence[str], language: str) -> list[str]:
    """Return the other words. One in capitals among small letters, as in `IT desk` or `vitamin A`, is a name."""
    function_words = _SETS.get(language[:2].lower(), frozenset())
    kept = []
    for place, word in enumerate(words):
        if word.strip(_PUNCTUATION).lower().replace("’", "'") not in function_words:
            kept.append(word if word.isascii() else _UNSPACED.sub(" ", word))
        elif word.isupper() and word != "I" and (place or len(word) > 1) and not all(map(str.isupper, words)):
            kept.append(word)
    return kept
