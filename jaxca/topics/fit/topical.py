"""Which words can name a topic. Numbers and function words would make topics that say nothing of a subject."""

import numpy as np
from jaxtyping import Int, Int32

from jaxca.data.text.stems import guess_language

# Not gensim's list, which also drops words that people search for: "bill", "computer", "fire", "system".
FUNCTION_WORDS = {
    "en": (
        "about after again against all almost already also always am an and another any anyone anything are aren "
        "around as at away be became because become been before being between both but by can cannot cant could did "
        "didn do does doesn doesnt doing don dont down during each either else even ever every few for from get gets "
        "getting got had has have having he her here him his how if in instead into is isn it its itself just less "
        "let like ll made make makes making many may me might more most much must my never no nor not now of off on "
        "once one only onto or other our out over own rather re really same she should since so some something still "
        "such than that the their them then there these they thing things this those through to too under until up "
        "upon use used uses using ve very via want was way we were what when where whether which while who whom whose "
        "why will with within without would yet you your"
    ),
    "de": (
        "ab aber alle allem allen alles als am andere anderen auch auf aus bei beim bereits bin bis da dabei damit "
        "dann das dass dem den denn der des dich die dies diese diesem diesen dieser dieses dir doch dort du durch "
        "ein eine einem einen einer eines er es etwa etwas für gegen geht gewesen gibt habe haben hat hatte hatten "
        "hier ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im immer ins ist ja jetzt kann kein keine können könnte "
        "man mehr mein meine mich mir mit muss müssen nach nicht nichts noch nun nur ob oder ohne schon sehr sei "
        "seien sein seine seinem seinen seiner seit sich sie sind soll sollen sollte sondern sowie über um und uns "
        "unter viel viele vom von vor war waren warum weil welche wenn wer werde werden wie wieder wir wird wo worden "
        "wurde wurden würde zu zum zur zwischen"
    ),
    "fr": (
        "à ai après au aussi autre aux avait avant avec avoir bien ça ce cela ces cet cette chez comme comment contre "
        "dans de depuis des donc dont du elle elles en encore entre est et étaient était été être eu faire fait il "
        "ils je la le les leur leurs lui ma mais me même mes moi mon ne ni nos notre nous ont ou où par pas peut plus "
        "pour pourquoi qu quand que quel quelle qui quoi sa sans se sera ses si son sont sous suis sur ta te tes toi "
        "ton tous tout toute toutes très tu un une vers vos votre vous"
    ),
    "es": (
        "al algo ante antes aquí así cada como cómo con contra cual cuál cuando cuándo de del desde después donde "
        "dónde durante el él ella ellos en entre era es esa ese eso esta está están estas este esto estos fue fueron "
        "ha había hace hacer han hasta hay la las le les lo los más mi mis mucho muy ni nos otra otro otros para pero "
        "por porque puede que qué quien quién se según ser será si sí sido sin sobre solo son su sus también tan te "
        "tiene tienen todo todos tras tu un una uno unos ya yo"
    ),
    "it": (
        "ad agli ai al all alla alle allo anche ancora avere aveva che chi ci come con contro cosa così cui da dai "
        "dal dall dalla dalle degli dei del dell della delle dello di dopo dove è ed era essere fa fare fra già gli "
        "ha hanno ho il io la le lei lo loro lui ma mi mia mio molto ne negli nei nel nell nella nelle noi non ogni "
        "per perché più poi può quale quando quella quello questa questo se sempre senza si sia solo sono stata stato "
        "su sua sue sui sul sulla suo suoi ti tra tutti tutto un una uno"
    ),
    "pt": (
        "à ainda ao aos após às até com como contra da das de depois dos é ela elas ele eles em entre era essa esse "
        "esta está estão este eu faz fazer foi foram há isso isto já lhe mais mas mesmo meu minha muito na não nas "
        "nem nos nós num numa onde os ou para pela pelas pelo pelos pode por porque quais qual quando que quem são se "
        "sem ser será seu seus só sobre sua suas também te tem têm ter tinha todo todos um uma vai você"
    ),
    "nl": (
        "aan al alle alles als bij daar dan dat de deze die dit doen door dus een en er gaat geen had heb hebben "
        "heeft hem het hier hij hoe hun ik je kan kunnen maar meer met mij mijn moet na naar niet nog nu om omdat "
        "onder ons ook op te tegen toch toen tot tussen uit van veel voor waar waarom waren wat wel welke werd wie "
        "wij wil worden wordt zal ze zich zij zijn zo zonder zou"
    ),
    "ru": (
        "а без более будет бы был была были было быть в вам вас во вот все всё вы где да даже для до его ее её если "
        "есть еще ещё же за и из или им их к как какой когда который которые кто ли меня мне может можно мой мы на "
        "над нас не нет ни но о об он она они от очень по под после почему при про с свой себя со так также там то "
        "того тоже только ты у уже чем что чтобы эта эти это этого этом этот я"
    ),
}


def topical_words(tokens: list[str], counts: Int[np.ndarray, " tokens"]) -> tuple[Int32[np.ndarray, " words"], str]:
    """Return the ids of the words that occur and can name a topic, the commonest first, and their language."""
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    language = guess_language([tokens[word] for word in common], counts[common])
    # English ones turn up in logs of any language.
    function_words = {*FUNCTION_WORDS["en"].split(), *FUNCTION_WORDS.get(language, "").split()}
    kept = [word for word in common if tokens[word] not in function_words and _is_word(tokens[word])]
    return np.array(kept, np.int32), language


def _is_word(token: str) -> bool:
    """Tell whether a token is none of: a lone Latin letter, punctuation, or mostly digits."""
    if len(token) == 1 and token.isascii():
        return False
    return token.isalpha() or sum(map(str.isalpha, token)) >= max(sum(map(str.isnumeric, token)), 1)
