"""Where each language puts a negation, to repair a translation that has lost one. The tables are model-written."""

from typing import NamedTuple

type Rules = tuple[tuple[str, str], ...]


class NegationGrammar(NamedTuple):
    """How to negate a clause. A rule is a regular expression and its replacement; the first rule to match is applied.

    Attributes:
        statement_rules: The last one matches every clause.
        command_rules: Tried first for a command.
        conjunctions: The words that start a clause.
        verbs: Patterns for a finite verb, as in `NegationMarkers`. Empty if its form does not identify it.
        privative: The adposition "without".
        comitative: Patterns for the adposition "with".
        has_prepositions: Whether those precede their noun.
        dependent_words: Negations, with their punctuation, that only continue or announce another one.
        particles: Negations whose deletion leaves the affirmative clause.
        coordinators: The words for "and", "but" and "then", in this order.
        disjunction: The word for "or".
        ever: The adverb that makes a negation mean "never".
        affirmative_rules: Remove a negation, where deleting one of `particles` is not enough.
        paraphrase_rules: Replace the idioms whose negation has no meaning of its own. All of them are applied.
        misplaced: A pattern for a negation in an ungrammatical position, in a clause without punctuation.
        negative_command: A pattern that every correct translation of a negative command matches.
    """

    statement_rules: Rules
    command_rules: Rules = ()
    conjunctions: str = ""
    verbs: str = ""
    privative: str = ""
    comitative: str = ""
    has_prepositions: bool = False
    dependent_words: str = ""
    particles: str = ""
    coordinators: str = ""
    disjunction: str = ""
    ever: str = ""
    affirmative_rules: Rules = ()
    paraphrase_rules: Rules = ()
    misplaced: str = ""
    negative_command: str = ""


def _build_preverbal_rules(particle: str, *verb_groups: str) -> Rules:
    """Insert `particle` before the first of the patterns `verb_groups` to match, or else before the last word."""
    return tuple((rf"(?<!\S)(?={group}(?!\S))", f"{particle} ") for group in (*verb_groups, r"\S+$"))


def _build_postverbal_rules(particle: str, *rewrites: str) -> Rules:
    """Apply the first of `rewrites` (ENDING>NEGATIVE_ENDING) that the last word allows, or else append `particle`."""
    endings = [rewrite.replace("_", " ").split(">") for rewrite in " ".join(rewrites).split()]
    return (*((f"{ending}$", negative) for ending, negative in endings), ("$", f" {particle}"))


def _build_tag_rule(tag: str) -> tuple[str, str]:
    """Delete the tag question `tag` at the end of a clause."""
    return rf",? (?:{tag})(?=\W*$|,)", ""


_HINDI_COPULA = "(?:है|हैं|हूँ|हूं|हो|था|थी|थे|थीं|होगा|होगी|होंगे)"
_HINDI_AUXILIARY = (
    "(?:रह[ाीे]|सकत[ाीे]|सक[ाीे]|सकेंगे|सकेग[ाी]|गया|ग[ईए]|गय[ीे]|चाहिए|दिया|दी|दिए|लिया|ली|चुक[ाीे]|जात[ाीे]|जाएग[ाी]|देत[ाीे]"
    "|देग[ाी]|पाय[ाी]|पात[ाीे]|जा|हु[आईए])"
)
_HINDI_FUTURE = r"\w+(?:ेग[ाी]|ेंग[ेी]|ोग[ेी]|[ूऊ][ंँ]ग[ाी]|एग[ाी]|ए[ंँ]ग[ेी])"
_HINDI_IMPERATIVE = (
    r"(?:कर[ोें]+|करना|[दल](?:ो|ें|ेना)|\w+(?:ओ|ए[ंँ]|िए|िये|इए|इये)(?<!लि[एय]े?)"
    r"|(?:भेज|रख|रोक|खोल|देख|बोल|जोड़|डाल|बदल|छोड़)[ोें]+)"
)
_ENGLISH_AUXILIARY = r"\b(?:am|is|are|was|were|will|would|shall|should|could|may|might|must|do|does|did)\b(?!['’])"
_ENGLISH_OPENING = r"^((?:(?:and|but|so|then|please|because|that|if|when)\s)*)"

NEGATION_GRAMMARS = {
    "en": NegationGrammar(
        (
            (
                rf"({_ENGLISH_AUXILIARY}(?: (?:you|it|i|we|they|he|she)\b(?= ))?"
                r"|['’](?:m|re|ll|ve)\b|\b(?:it|that|there)['’]s)",
                r"\1 not",
            ),
            (r"\bcan\b(?!['’])", "cannot"),
            (r"\b(ha(?:s|ve|d)) (?=been|\w+e[dn]\b)", r"\1 not "),
            (r"\b(he|she|it) has\b", r"\1 does not have"),
            (r"\b(he|she|it) (\w+?)(?:(?<=[hosx])e)?s\b", r"\1 does not \2"),
            (r"\b(i|you|we|they) (?!\w+[^e]ed\b)", r"\1 do not "),
            (r"\b(?=\w{3,}ed\b)", "not "),
            (r"\b(he|she|it) ", r"\1 did not "),
            (_ENGLISH_OPENING, r"\1not "),
        ),
        ((r"\byou (shall|must|should)\b", r"you \1 not"), (_ENGLISH_OPENING + r"(?:do )?", r"\1do not ")),
        "and but because so although while if when unless",
        privative="without",
        comitative="with",
        has_prepositions=True,
        dependent_words="nor neither no, no; no! never!",
        particles="not no never nothing neither nor",
        coordinators="and but then",
        disjunction="or",
        affirmative_rules=(
            (r"\b(?:do not|don['’]?t) (?!(?:i|you|we|they)\b)|\bnever ", ""),
            (r"\bwon['’]?t\b", "will"),
            (r"\bcan(?:['’]?t|not)\b", "can"),
            (r"(?<=\b(?:do|does|did|is|are|was|were|has|have|had|could|should|would|must))n['’]?t\b| not\b", ""),
        ),
        paraphrase_rules=(
            (r"\bnot (?:only|just|merely) (.+?),? but (?:also )?", r"\1 and also "),
            (r"\bnot only ", ""),
            (r" or not\b", ""),
            _build_tag_rule(r"(?<=, )(?:\w+n['’]t (?:i|you|he|she|it|we|they|there)|no(?=\?))"),
        ),
        misplaced=(
            r"(?<!\b(?:i|you|he|she|it|we|they|there)) (?:am|is|are|was|were|do|does|did|will)(?: not|n't)$"
            r"|\bnot (?:am|is|are|was|were|does|did|will|would|can)\b|^not (?:i|you|he|she|it|we|they)\b"
            rf"|\b(?:i|we|they|he|she) (?!{_ENGLISH_AUXILIARY}|ha[sdv]|can|need|dare|know)\w+ not (?!to\b)"
        ),
        negative_command=(
            r"^(?:\w+ )?(?:(?:please|and|but|so|then) )?(?:do not|don't|never|stop|avoid|no|let)\b."
            r"|\b(?:you|we|one) (?:shall|must|should|are|need)(?: not|n't| never) "
        ),
    ),
    "hi": NegationGrammar(
        _build_preverbal_rules(
            "नहीं",
            rf"(?<!न[ाीे] )चाहिए(?: {_HINDI_COPULA})?$",
            rf"\S+(?: {_HINDI_AUXILIARY})+(?: {_HINDI_COPULA})?$",
            rf"\w+(?:त[ाीे]|या|न[ाी]) {_HINDI_COPULA}$",
            rf"(?:{_HINDI_COPULA}|{_HINDI_FUTURE})$",
            rf"\w+त[ाीे] {_HINDI_COPULA}",
            rf"(?:{_HINDI_COPULA}|{_HINDI_FUTURE})",
        ),
        (
            (r"(?<!\S)कर (?:दो|लो|दें|लें|दीजिए|देना)$", "मत करो"),
            *_build_preverbal_rules(
                "मत",
                r"\S+ (?:दो|लो|दें|लें|दीजिए|लीजिए|जाओ)$",
                f"{_HINDI_IMPERATIVE}$",
                _HINDI_IMPERATIVE,
                rf"\S+ {_HINDI_COPULA}$",
            ),
        ),
        "और लेकिन परन्तु परंतु किंतु मगर क्योंकि कि तो बल्कि जबकि ताकि अगर यदि जो",
        rf"{_HINDI_COPULA} {_HINDI_FUTURE} {_HINDI_IMPERATIVE} {_HINDI_AUXILIARY} \w+(?:या|ता|ते)"
        r" (?!किलो|हेलो)\w+(?<!्)[खगचछजठडढदधनपबभमरलसह़]ो",
        "के बिना",
        "के_साथ",
        dependent_words="न ना नहीं,",
        particles="नहीं न ना मत",
        coordinators="और लेकिन फिर",
        disjunction="या",
        ever="कभी",
        paraphrase_rules=(
            (r"\bना? (?:केवल|सिर्फ़?) (.+?),? (?:बल्कि|वरन्?|अपितु) ", r"\1 और "),
            (r"(?:\b(?:केवल|सिर्फ़?) )?(\S+) ही नहीं,? (?:बल्कि|वरन्?|अपितु) ", r"\1 और "),
            (r" (?:या|कि) नहीं(?=\W*$)", ""),
            _build_tag_rule("(?<=, )है ना?|ना?"),
        ),
        misplaced=(
            rf"\b(?:कर[ोें]+|चाहिए|{_HINDI_FUTURE}|{_HINDI_COPULA}) (?:नहीं|मत) {_HINDI_COPULA}$"
            r"|\b(?:नहीं|मत) (?:मैं|मुझे|मेर[ाीे]|क[ाीेो]|से|में|एक|कर [दल]ो)\b"
        ),
        negative_command=(rf"\b(?:नहीं|ना?|मत) (?!(?:है|हैं|था|थी|थे)\b)\w|{_HINDI_IMPERATIVE} मत$|(?:रूरत|आवश्यकता) नहीं"),
    ),
    "as": NegationGrammar(
        _build_postverbal_rules("নহয়", r"\bআছে>নাই \bআছিল>নাছিল \bহয়>নহয় \bকৰ(\w+)>নকৰ\1"),
        _build_postverbal_rules("নালাগে", r"\bকৰ[কা]>নকৰিব \bদিয়[কা]>নিদিব"),
        "আৰু কিন্তু কাৰণ যদি",
        privative="অবিহনে",
    ),
    "bn": NegationGrammar(
        _build_postverbal_rules("না", r"\bআছে>নেই \bহয়েছে>হয়নি েছি>িনি েছে>েনি"),
        _build_postverbal_rules("না", r"ুন>বেন_না \bদাও>দিও_না"),
        "এবং আর কিন্তু কারণ যদি তবে যে",
        privative="ছাড়া",
        comitative="সহ",
        dependent_words="না,",
        particles="না",
        coordinators="এবং কিন্তু তারপর",
        ever="কখনো",
        paraphrase_rules=(_build_tag_rule("তাই না"),),
    ),
    "brx": NegationGrammar(_build_postverbal_rules("नङा", r"\bदं>गैया"), conjunctions="आरो नाथाय"),
    "doi": NegationGrammar(_build_preverbal_rules("नेईं"), conjunctions="ते पर जे", privative="बगैर"),
    "gu": NegationGrammar(
        _build_postverbal_rules("નહીં", r"ે_છે>તું_નથી \b(?:છે|છું|છો|છીએ)>નથી \bહત(\w+)>નહોત\1"),
        _build_postverbal_rules("નહીં", "ો>શો_નહીં"),
        "અને પરંતુ પણ કારણ કે જો તો",
        privative="વિના",
        comitative="સાથે",
        particles="ન નહીં",
        coordinators="અને પરંતુ પછી",
        ever="ક્યારેય",
    ),
    "kn": NegationGrammar(
        _build_postverbal_rules("ಇಲ್ಲ", r"\bಇದೆ>ಇಲ್ಲ ುತ್ತ(?:ದೆ|ವೆ|ಾರೆ|ಾನೆ|ಾಳೆ|ೇನೆ|ೇವೆ)>ುವುದಿಲ್ಲ ಿದೆ>ಿಲ್ಲ ಬೇಕು>ಬಾರದು"),
        _build_postverbal_rules("ಬೇಡ", "(?<=[ಡಸಕಗ])ಿ>ಬೇಡಿ (?<=[ಡಸಕಗ])ು>ಬೇಡ"),
        "ಮತ್ತು ಆದರೆ ಏಕೆಂದರೆ",
        privative="ಇಲ್ಲದೆ",
        coordinators="ಮತ್ತು ಆದರೆ",
        ever="ಎಂದಿಗೂ",
    ),
    "kok": NegationGrammar(
        _build_postverbal_rules("ना", r"\bआसा>ना"), _build_postverbal_rules("नाका"), "आनी पूण", privative="बगर"
    ),
    "ks": NegationGrammar(((r"(?<!\S)(چھ\w*)", r"\1 نہٕ"), *_build_preverbal_rules("نہٕ")), conjunctions="تہٕ مگر"),
    "mai": NegationGrammar(
        _build_preverbal_rules("नहि", r"\w+ैत (?:अछि|छथि|छल|छी)$"), conjunctions="आ मुदा जे", privative="बिना"
    ),
    "ml": NegationGrammar(
        _build_postverbal_rules("ഇല്ല", r"\bഉണ്ട്>ഇല്ല ുണ്ട്>ില്ല \bആണ്>അല്ല ാണ്>ല്ല ുന്നു>ുന്നില്ല ണം>േണ്ട (?<=\w\w)ും?>ില്ല"),
        _build_postverbal_rules("വേണ്ട", "ുക>രുത് ൂ>രുത് ണം>രുത്"),
        "എന്നാൽ പക്ഷേ കാരണം",
        privative="ഇല്ലാതെ",
        coordinators="എന്നിട്ട് പക്ഷേ",
        ever="ഒരിക്കലും",
        paraphrase_rules=(_build_tag_rule("അല്ലേ"),),
    ),
    "mni": NegationGrammar(_build_postverbal_rules("নত্তে", r"\bলৈ>লৈতে"), conjunctions="অমসুং অদুবু"),
    "mr": NegationGrammar(
        _build_postverbal_rules("नाही", r"\bआहेत>नाहीत \bआहे>नाही \bहोत([ाीे])>नव्हत\1 त[ोे]>त_नाही"),
        _build_postverbal_rules("नका", "ा>ू_नका"),
        "आणि पण परंतु कारण की तर",
        privative="शिवाय",
        coordinators="आणि पण मग",
        ever="कधीही",
        paraphrase_rules=(_build_tag_rule("(?<=, )नाही का"),),
    ),
    "ne": NegationGrammar(
        _build_postverbal_rules("छैन", r"\bछ>छैन \bछन्>छैनन् \bहो>होइन \bथियो>थिएन ्छ>्दैन"),
        ((r"(?<!\S)(?=(?:गर|दि|जा|खा|लि|राख)\w+$)", "न"), *_build_postverbal_rules("नगर्नुहोस्")),
        "र तर किनभने",
        privative="बिना",
        coordinators="र तर अनि",
        ever="कहिल्यै",
    ),
    "or": NegationGrammar(
        _build_postverbal_rules("ନାହିଁ", r"\bଅଛି>ନାହିଁ \bଅଟେ>ନୁହେଁ \bଥିଲା>ନଥିଲା"), conjunctions="ଏବଂ କିନ୍ତୁ ଯେ", privative="ବିନା"
    ),
    "pa": NegationGrammar(
        _build_preverbal_rules("ਨਹੀਂ", r"(?:\S+ (?:ਰਿਹਾ|ਰਹ[ੀੇ]|ਸਕਦ[ਾੀੇ]|ਗਿਆ)|\w+ਦ[ਾੀੇ]) (?:ਹੈ|ਹਨ|ਹਾਂ|ਹੋ|ਸੀ|ਸਨ)$"),
        _build_preverbal_rules("ਨਾ", r"\S+ (?:ਦਿਓ|ਲਓ)$"),
        "ਅਤੇ ਪਰ ਕਿਉਂਕਿ ਕਿ ਤਾਂ",
        privative="ਤੋਂ ਬਿਨਾਂ",
        particles="ਨਹੀਂ ਨਾ ਮਤ",
        coordinators="ਅਤੇ ਪਰ ਫਿਰ",
        ever="ਕਦੇ",
        paraphrase_rules=(
            (r"\bਨਾ (?:ਸਿਰਫ਼?|ਕੇਵਲ) (.+?),? (?:ਸਗੋਂ|ਬਲਕਿ) ", r"\1 ਅਤੇ "),
            _build_tag_rule("(?<=, )ਹੈ ਨਾ|ਨਾ"),
        ),
    ),
    "sa": NegationGrammar(_build_preverbal_rules("न"), _build_preverbal_rules("मा"), "किन्तु परन्तु यतः", privative="विना"),
    "sat": NegationGrammar(
        _build_preverbal_rules("ᱵᱟᱝ"), _build_preverbal_rules("ᱟᱞᱚᱢ"), "ᱟᱨ ᱢᱮᱱᱠᱷᱟᱱ", privative="ᱵᱮᱜᱚᱨ"
    ),
    "sd": NegationGrammar(_build_preverbal_rules("نه"), conjunctions="۽ پر ته", privative="کان سواءِ"),
    "su": NegationGrammar(
        (
            (r"\b(?:bakal|rék)\b", "moal"),
            (r"\b(abdi|kuring|urang|anjeun|manéhna|maranéhna|téh) ", r"\1 teu "),
            ("^", "teu "),
        ),
        (("^", "ulah "),),
        "jeung sareng tapi sabab lamun",
        privative="tanpa",
        particles="teu henteu ulah tong entong",
        coordinators="jeung tapi terus",
        has_prepositions=True,
    ),
    "ta": NegationGrammar(
        _build_postverbal_rules(
            "இல்லை", r"\b(?:உள்ளது|இருக்கிறது|உண்டு)>இல்லை \bவேண்டும்>வேண்டாம் முடியும்>முடியாது (?<=க்)கிற\w+>கவில்லை ுகிற\w+>வில்லை"
        ),
        _build_postverbal_rules(
            "வேண்டாம்", r"\bவேண்டும்>வேண்டாம் \bசெய்>செய்யாதே (?<=[கயபடற])(?:வும்|ுங்கள்)>_வேண்டாம் (?<=[கபடற])ு>ாதே"
        ),
        "மற்றும் ஆனால் ஏனெனில்",
        privative="இல்லாமல்",
        coordinators="மற்றும் ஆனால் பிறகு",
        ever="ஒருபோதும்",
        paraphrase_rules=(_build_tag_rule("(?<=, )இல்லையா"),),
    ),
    "te": NegationGrammar(
        _build_postverbal_rules("లేదు", r"\bఉంది>లేదు \bఉన్నాయి>లేవు \bకావాలి>వద్దు ాలి>కూడదు"),
        _build_postverbal_rules("వద్దు", r"ండి>కండి (?<=[యచపవట])[ిు]>వద్దు"),
        "మరియు కానీ ఎందుకంటే",
        privative="లేకుండా",
        coordinators="మరియు కానీ",
        ever="ఎప్పుడూ",
    ),
    "ur": NegationGrammar(
        _build_preverbal_rules(
            "نہیں", r"(?:\S+ (?:رہ[ایے]|سکت[ایے]|گیا)|\w+ت[ایے]) (?:ہے|ہیں|ہوں|ہو|تھ[ایے])$", r"\S+ گ[ایے]$"
        ),
        _build_preverbal_rules("نہ", r"\S+ (?:دو|دیں|لو|لیں)$"),
        "اور لیکن مگر کیونکہ کہ تو بلکہ",
        privative="کے بغیر",
        comitative="کے_ساتھ",
        dependent_words="نہ",
        particles="نہیں نہ مت",
        coordinators="اور لیکن پھر",
        ever="کبھی",
        paraphrase_rules=((r"\bنہ صرف (.+?)،? بلکہ ", r"\1 اور "), _build_tag_rule("نا")),
    ),
}
