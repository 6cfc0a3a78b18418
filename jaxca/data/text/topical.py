"""Which words can name a subject. Numbers and function words say nothing of one."""

import numpy as np
from jaxtyping import Int, Int32

from jaxca.data.text.stems import guess_language

LEAST_SHARE = 0.02
"""A language's list applies if it covers this share of the occurrences. So `war` and `die` stay English words."""

# The usual lists also drop words that people search for, such as "bill", "computer", "fire" and "system".
FUNCTION_WORDS = {
    "en": (
        "a about above across actually after again against ain all almost along already also although always am among "
        "an and another any anybody anyone anything anyway anywhere are aren arent around as at away be became "
        "because become been before behind being below beside besides between beyond both but by came can cannot cant "
        "come comes could couldn couldnt did didn didnt do does doesn doesnt doing don done dont down during each "
        "either else etc even ever every everyone everything few for from further gave get gets getting give given go "
        "goes going gone got had hadn has hasn hasnt have haven havent having he hello her here hers herself hey hi "
        "him himself his how however i if im in instead into is isn isnt it its itself ive just least less let like "
        "ll made make makes making many may maybe me might mine more most much must mustn my myself need needs "
        "neither never no nobody none nor not nothing now of off oh ok okay on once one only onto or other others "
        "ought our ours ourselves out over own per perhaps please quite rather re really said same say says seem "
        "seems several shall she should shouldn shouldnt since so some somebody someone something sometimes somewhere "
        "still such than thank thanks that thats the their theirs them themselves then there therefore these they "
        "thing things this those though through throughout thus to together too toward towards under unless until up "
        "upon us use used uses using ve very via vs want was wasn wasnt way we were weren what whatever whats when "
        "whenever where whereas whereby wherever whether which while who whoever whom whose why will with within "
        "without won wont would wouldn wouldnt yes yet you your youre yours yourself"
    ),
    "de": (
        "ab aber alle allem allen aller alles als also am an andere anderem anderen anderer auch auf aus ausserdem "
        "bei beim bereits bin bis bisher bzw da dabei daher damals damit dann darauf darin das dass davon dazu dem "
        "den denen denn der deren des deshalb dessen dich die dies diese diesem diesen dieser dieses dir doch dort du "
        "durch dürfte ebenfalls eigentlich ein eine einem einen einer eines einige einmal er erst es etwa etwas euch "
        "für gab ganz gar gegen geht gewesen gibt habe haben hat hatte hatten hier hinter hätte hätten ich ihm ihn "
        "ihnen ihr ihre ihrem ihren ihrer ihres im immer in indem innerhalb ins ist ja jede jedem jeden jeder jedes "
        "jedoch jetzt kann kein keine keinen keiner konnte konnten können könnte könnten laut man mehr mein meine "
        "meinem meinen meiner mich mir mit muss musste müssen nach neben nicht nichts noch nun nur ob obwohl oder "
        "ohne sagt sagte schon sehr sei seien sein seine seinem seinen seiner seines seit selbst sich sie sind so "
        "sogar soll sollen sollte sollten sondern sowie sowohl trotz um und uns unser unsere unter viel viele vom von "
        "vor wann war waren warum was wegen weil weiter weitere welche welcher welches wenig wenn wer werde werden "
        "wie wieder will wir wird wo wohl wollen worden wurde wurden während wäre würde würden zu zudem zum zur zwar "
        "zwischen über"
    ),
    "fr": (
        "ai après au aussi autre aux avait avant avec avoir bien ce cela ces cet cette chez comme comment contre dans "
        "de depuis des donc dont du elle elles en encore entre est et eu faire fait il ils je la le les leur leurs "
        "lui ma mais me mes moi mon même ne ni nos notre nous ont ou où par pas peut plus pour pourquoi qu quand que "
        "quel quelle qui quoi sa sans se sera ses si son sont sous suis sur ta te tes toi ton tous tout toute toutes "
        "très tu un une vers vos votre vous à ça étaient était été être"
    ),
    "es": (
        "al algo ante antes aquí así cada como con contra cual cuando cuál cuándo cómo de del desde después donde "
        "durante dónde el ella ellos en entre era es esa ese eso esta estas este esto estos está están fue fueron ha "
        "había hace hacer han hasta hay la las le les lo los mi mis mucho muy más ni nos otra otro otros para pero "
        "por porque puede que quien quién qué se según ser será si sido sin sobre solo son su sus sí también tan te "
        "tiene tienen todo todos tras tu un una uno unos ya yo él"
    ),
    "it": (
        "ad agli ai al all alla alle allo anche ancora avere aveva che chi ci come con contro cosa così cui da dai "
        "dal dall dalla dalle degli dei del dell della delle dello di dopo dove ed era essere fa fare fra già gli ha "
        "hanno ho il io la le lei lo loro lui ma mi mia mio molto ne negli nei nel nell nella nelle noi non ogni per "
        "perché più poi può quale quando quella quello questa questo se sempre senza si sia solo sono stata stato su "
        "sua sue sui sul sulla suo suoi ti tra tutti tutto un una uno è"
    ),
    "pt": (
        "ainda ao aos após até com como contra da das de depois dos ela elas ele eles em entre era essa esse esta "
        "este está estão eu faz fazer foi foram há isso isto já lhe mais mas mesmo meu minha muito na nas nem nos num "
        "numa não nós onde os ou para pela pelas pelo pelos pode por porque quais qual quando que quem se sem ser "
        "será seu seus sobre sua suas são só também te tem ter tinha todo todos têm um uma vai você à às é"
    ),
    "nl": (
        "aan al alle alles als bij daar dan dat de deze die dit doen door dus een en er gaat geen had heb hebben "
        "heeft hem het hier hij hoe hun ik je kan kunnen maar meer met mij mijn moet na naar niet nog nu om omdat "
        "onder ons ook op te tegen toch toen tot tussen uit van veel voor waar waarom waren wat wel welke werd wie "
        "wij wil worden wordt zal ze zich zij zijn zo zonder zou"
    ),
    "ru": (
        "а без более будет бы был была были было быть в вам вас во вот все всё вы где да даже для до его ее если есть "
        "еще ещё её же за и из или им их к как какой когда которые который кто ли меня мне может можно мой мы на над "
        "нас не нет ни но о об он она они от очень по под после почему при про с свой себя со так также там то того "
        "тоже только ты у уже чем что чтобы эта эти это этого этом этот я"
    ),
    "tr": (
        "acaba ama ancak arasında aynı bana bazı belki ben benim beri bile bir biri birçok biz bu buna bunlar bunu "
        "bunun böyle da daha de değil diye diğer dolayı eden edildi en eğer fakat gibi göre hangi hem hep her hiç ile "
        "ilgili ise için kadar karşı kendi ki kim mi mu mü mı nasıl ne neden nerede niçin o olan olarak oldu olduğu "
        "olduğunu olmak olup olur ona onlar onu onun sadece sen siz sonra tarafından tüm var ve veya ya yani yok "
        "zaten çok çünkü önce üzere üzerinde şey şu"
    ),
    "ar": (
        "أحد أكثر أما أن أنا أنت أنه أنها أو أي أيضا أيضاً أيضًا أين إذ إذا إلا إلى إن التي الذي الذين الى ان او بأن "
        "بعد بعض بل بما به بها بين بينما تحت تكون تلك تم ثم جدا حتى حول حيث حين خلال دون ذات ذلك ضد على عليه عليها عن "
        "عند عندما غير فإن فقد فقط في فيما فيه فيها قبل قد كان كانت كانوا كذلك كل كما كيف لأن لا لدى لقد لكن لم لن له "
        "لها ليس ما ماذا متى مثل مع مما من منذ منه منها نحن هذا هذه هل هم هناك هو هي وأن والتي والذي وفي وقد وكان "
        "وكانت ولا ولكن ومن وهو وهي يتم يكون يمكن"
    ),
    "hi": (
        "अगर अधिक अन्य अपना अपनी अपने अब आप इन इस इसका इसकी इसके इसमें इसलिए इसे उन उनका उनकी उनके उन्हें उन्होंने उस "
        "उसका उसकी उसके उसे एक एवं ऐसा और कई कब कर करता करती करते करना करने कहाँ का कि किए किया किसी की कुछ के कैसे "
        "को कोई कौन क्या क्यों क्योंकि गई गए गया जब जबकि जा जाता जाती जाते जाने जिस जिसमें जिसे जैसे जो तक तथा तरह तो "
        "था थी थे दिया द्वारा न नहीं ने पर पहले फिर बहुत बाद बीच भी मुझे में मेरा मेरी मैं यदि यह यहाँ या ये रहा रही "
        "रहे रूप लिए लेकिन वह वाला वाली वाले वे सकता सकती सकते सबसे सभी साथ से हम ही हुआ हुई हुए है हैं हो होता होती "
        "होते होने"
    ),
    "pl": (
        "a aby albo ale bardzo bez bo by być był była było były będzie co czy dla do gdy gdzie go i ich ja jak jako "
        "je jego jej jest jeszcze jeśli już kiedy która które który lub ma mam mi mnie może mój na nad nie o od oraz "
        "po pod przed przez przy się są ta tak także tego tej ten też to tu tylko tym w we więc z za ze że"
    ),
    "sv": (
        "alla att av bara blev bli de dem den denna deras det detta dig du där då efter eller en ett finns från för "
        "ha hade han hans har hon hur här i inte jag kan man med men mig min mitt mot mycket nu när och också om på "
        "sig sin ska skulle som så till under upp ut vad var vara varför vi vid vill är över"
    ),
    "da": (
        "af alle at blev da de dem den denne der det dette du efter eller en er et for fra han har havde hun hvad "
        "hvis hvor hvordan i ikke jeg kan man med meget men mig min mit når og også om op over på sig sin skal som så "
        "til ud under var ved vi vil være"
    ),
    "no": (
        "alle at av bare ble da de dem den denne der det dette du eller en er et etter for fra hadde han har hun hva "
        "hvis hvor hvordan i ikke jeg kan man med meg men min mitt når og også om opp over på seg sin skal som så til "
        "under ut var ved vi vil være å"
    ),
    "fi": (
        "ei eli en että he hän hänen ja jo joka jos jotka kanssa koska kuin kun me miksi mikä minun minä miten mitä "
        "mukaan mutta myös ne niin nyt ole olen oli olla ollut on ovat se sekä sen siitä sinä sitä tai te tämä tämän "
        "vaan vain vielä voi"
    ),
    "id": (
        "ada adalah agar akan anda apa atau bagaimana bagi bahwa belum bisa dalam dan dapat dari dengan di dia hanya "
        "harus ia ini itu jika juga kami karena ke kepada kita lebih masih mereka namun oleh pada saat sangat saya "
        "sebagai sebuah seperti serta setelah sudah telah tersebut tetapi tidak untuk yang"
    ),
    "zh": (
        "一 不 与 个 为 么 之 也 了 于 些 什 从 他 以 们 但 你 個 們 其 包括 及 可能 吗 吧 呢 和 啊 嗎 因此 在 她 "
        "如何 如果 它 就 已经 并且 很 從 怎 我 或 所有 把 於 是 有 此 沒 没 為 然后 的 而 與 虽然 被 该 请问 这 "
        "进行 這 通过 那 都 需要 麼"
    ),
    "th": (
        "กว่า กัน กับ การ ก็ ของ ครับ ความ คือ ค่ะ จะ จาก จึง ฉัน ซึ่ง ด้วย ต้อง ถึง ถูก ทั้ง ที่ นั้น นี้ ผม มา มาก "
        "มี ยัง ว่า สามารถ สำหรับ หรือ อยู่ อย่าง เขา เป็น เพราะ เพื่อ เมื่อ แต่ และ แล้ว โดย ใน ให้ ได้ ไป ไม่"
    ),
}


def topical_words(tokens: list[str], counts: Int[np.ndarray, " tokens"]) -> tuple[Int32[np.ndarray, " words"], str]:
    """Return the ids of the words that occur and can name a subject, the commonest first, and their language."""
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    language = guess_language([tokens[word] for word in common], counts[common])
    dropped = function_words(tokens, counts)
    kept = [word for word in common if _is_word(tokens[word]) and _before_clitic(tokens[word]) not in dropped]
    return np.array(kept, np.int32), language


def function_words(tokens: list[str], counts: Int[np.ndarray, " tokens"]) -> set[str]:
    """Return the function words of every language that a corpus uses. English ones turn up in any corpus."""
    frequencies = dict(zip(tokens, counts.tolist(), strict=True))
    english = set(FUNCTION_WORDS["en"].split())
    found = set(english)
    for listed in FUNCTION_WORDS.values():
        own = set(listed.split()) - english
        if sum(frequencies.get(word, 0) for word in own) >= LEAST_SHARE * counts.sum():
            found |= own
        else:  # a word in another script cannot be mistaken
            found |= {word for word in own if not any(map(str.isascii, word))}
    return found


def _before_clitic(token: str) -> str:
    """Return the `hasn` of `hasn't`."""
    return token.lower().partition("'")[0]


def _is_word(token: str) -> bool:
    """Tell whether a token is none of: a lone Latin letter, punctuation, or mostly digits."""
    if len(token) == 1 and token.isascii():
        return False
    return token.isalpha() or sum(map(str.isalpha, token)) >= max(sum(map(str.isnumeric, token)), 1)
