"""A model-written English-Hindi phrasebook, generated from word lists and sentence templates.

It is so regular that a model learns it in seconds. Scores on it are no evidence of translation quality. The grammar
covers agreement in gender, number, person and case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

SPLIT_SIZES = {"train": 4000, "valid": 100, "test": 200}
type Pair = tuple[str, str]  # English, Hindi

TENSES = ("habitual", "progressive", "past", "future")
# After a stem that ends in a vowel, an ending's vowel sign is written as a full letter.
_FULL_VOWELS = {"ें": "एँ", "ा": "या", "े": "ए", "ी": "ई", "ू": "ऊ"}


@dataclass(frozen=True)
class Noun:
    """The inflected forms of a noun."""

    english: str
    english_plural: str
    hindi: str
    hindi_plural: str
    hindi_oblique_plural: str
    feminine: bool = False

    def inflect(self, plural: bool, oblique: bool) -> str:
        if plural:
            return self.hindi_oblique_plural if oblique else self.hindi_plural
        # Masculine nouns like लड़का use their plural before a postposition.
        return self.hindi_plural if oblique and not self.feminine else self.hindi


@dataclass(frozen=True)
class Verb:
    """The English forms and Hindi stem of a verb."""

    english: str
    english_progressive: str
    english_past: str
    hindi_stem: str


@dataclass(frozen=True)
class Phrase:
    """A noun phrase, with its Hindi case forms."""

    english: str
    direct: str
    ergative: str
    dative: str
    oblique: str
    genitive: str  # masculine singular
    feminine: bool = False
    plural: bool = False
    first_person: bool = False

    @property
    def english_be(self) -> str:
        return "are" if self.plural else "am" if self.first_person else "is"

    @property
    def hindi_be(self) -> str:
        return "हैं" if self.plural else "हूँ" if self.first_person else "है"

    def agree(self, word: str, finite: bool = False) -> str:
        """Inflect a word in -ा to agree with this phrase. The last word of a verb also marks a feminine plural."""
        return _inflect_word(word, self.feminine, self.plural) + (
            "ं" if finite and self.feminine and self.plural else ""
        )


# The word lists. Adjectives and possessives are in the masculine singular.
PRONOUNS = (
    Phrase("I", "मैं", "मैंने", "मुझे", "मुझ", "मेरा", first_person=True),
    Phrase("we", "हम", "हमने", "हमें", "हम", "हमारा", plural=True),
    Phrase("you", "आप", "आपने", "आपको", "आप", "आपका", plural=True),
    Phrase("he", "वह", "उसने", "उसे", "उस", "उसका"),
    Phrase("she", "वह", "उसने", "उसे", "उस", "उसका", feminine=True),
    Phrase("they", "वे", "उन्होंने", "उन्हें", "उन", "उनका", plural=True),
)
THE, A = ("the", ""), ("a", "एक")
POSSESSIVES = (("my", "मेरा"), ("our", "हमारा"), ("your", "आपका"))
NUMBERS = (("two", "दो"), ("three", "तीन"), ("four", "चार"), ("five", "पाँच"))

RELATIONS = (
    Noun("brother", "brothers", "भाई", "भाई", "भाइयों"),
    Noun("sister", "sisters", "बहन", "बहनें", "बहनों", feminine=True),
    Noun("son", "sons", "बेटा", "बेटे", "बेटों"),
    Noun("daughter", "daughters", "बेटी", "बेटियाँ", "बेटियों", feminine=True),
    Noun("friend", "friends", "दोस्त", "दोस्त", "दोस्तों"),
    Noun("neighbour", "neighbours", "पड़ोसी", "पड़ोसी", "पड़ोसियों"),
)
PEOPLE = (
    Noun("boy", "boys", "लड़का", "लड़के", "लड़कों"),
    Noun("girl", "girls", "लड़की", "लड़कियाँ", "लड़कियों", feminine=True),
    Noun("child", "children", "बच्चा", "बच्चे", "बच्चों"),
    Noun("woman", "women", "महिला", "महिलाएँ", "महिलाओं", feminine=True),
    Noun("man", "men", "आदमी", "आदमी", "आदमियों"),
    Noun("farmer", "farmers", "किसान", "किसान", "किसानों"),
)

BIG, SMALL, NEW, OLD = ("big", "बड़ा"), ("small", "छोटा"), ("new", "नया"), ("old", "पुराना")
GOOD, LONG, SWEET, HOT = ("good", "अच्छा"), ("long", "लंबा"), ("sweet", "मीठा"), ("hot", "गरम")
COLOURS = (("red", "लाल"), ("blue", "नीला"), ("yellow", "पीला"), ("black", "काला"), ("white", "सफ़ेद"))

BUY, SELL = Verb("buy", "buying", "bought", "खरीद"), Verb("sell", "selling", "sold", "बेच")
READ, WRITE = Verb("read", "reading", "read", "पढ़"), Verb("write", "writing", "wrote", "लिख")
EAT, MAKE = Verb("eat", "eating", "ate", "खा"), Verb("make", "making", "made", "बना")
WASH, OPEN = Verb("wash", "washing", "washed", "धो"), Verb("open", "opening", "opened", "खोल")
SEND = Verb("send", "sending", "sent", "भेज")
ACTIVITIES = (
    Verb("play", "playing", "played", "खेल"),
    Verb("dance", "dancing", "danced", "नाच"),
    Verb("sleep", "sleeping", "slept", "सो"),
    Verb("stroll", "strolling", "strolled", "टहल"),
)

# Nouns, with the adjectives and verbs that apply to them.
OBJECTS = (
    (Noun("book", "books", "किताब", "किताबें", "किताबों", True), (NEW, OLD, GOOD), (READ, WRITE, BUY, SELL, OPEN)),
    (Noun("letter", "letters", "चिट्ठी", "चिट्ठियाँ", "चिट्ठियों", True), (LONG, SMALL), (READ, WRITE, SEND, OPEN)),
    (Noun("newspaper", "newspapers", "अख़बार", "अख़बार", "अख़बारों"), (NEW, OLD), (READ, BUY, SELL)),
    (Noun("mango", "mangoes", "आम", "आम", "आमों"), (SWEET, BIG, SMALL), (EAT, BUY, SELL, WASH)),
    (Noun("banana", "bananas", "केला", "केले", "केलों"), (SWEET, BIG, SMALL), (EAT, BUY, SELL)),
    (Noun("apple", "apples", "सेब", "सेब", "सेबों"), (SWEET, BIG, COLOURS[0]), (EAT, BUY, WASH)),
    (Noun("roti", "rotis", "रोटी", "रोटियाँ", "रोटियों", True), (HOT, BIG, SMALL), (EAT, MAKE)),
    (Noun("samosa", "samosas", "समोसा", "समोसे", "समोसों"), (HOT, BIG, SMALL), (EAT, MAKE, SELL)),
    (Noun("shirt", "shirts", "कमीज़", "कमीज़ें", "कमीज़ों", True), (NEW, OLD, *COLOURS), (BUY, WASH, SEND)),
    (Noun("cap", "caps", "टोपी", "टोपियाँ", "टोपियों", True), (NEW, *COLOURS), (BUY, SELL, WASH)),
    (Noun("umbrella", "umbrellas", "छाता", "छाते", "छातों"), (NEW, BIG, *COLOURS), (BUY, SELL, OPEN)),
    (Noun("box", "boxes", "डिब्बा", "डिब्बे", "डिब्बों"), (BIG, SMALL, OLD), (OPEN, SEND, MAKE)),
    (Noun("toy", "toys", "खिलौना", "खिलौने", "खिलौनों"), (NEW, GOOD, SMALL), (BUY, SELL, MAKE, SEND)),
)

IN, ON, UNDER = ("in", "में"), ("on", "पर"), ("under", "के नीचे")
ROOMS = (
    Noun("room", "rooms", "कमरा", "कमरे", "कमरों"),
    Noun("garden", "gardens", "बगीचा", "बगीचे", "बगीचों"),
    Noun("house", "houses", "घर", "घर", "घरों"),
    Noun("courtyard", "courtyards", "आँगन", "आँगन", "आँगनों"),
)
FURNITURE = (
    Noun("table", "tables", "मेज़", "मेज़ें", "मेज़ों", feminine=True),
    Noun("chair", "chairs", "कुर्सी", "कुर्सियाँ", "कुर्सियों", feminine=True),
    Noun("bed", "beds", "पलंग", "पलंग", "पलंगों"),
)


def write_phrasebook(output_directory: Path) -> None:
    """Write train, valid and test, as .en and .hi files, to `output_directory`. No sentence occurs twice."""
    output_directory.mkdir(parents=True, exist_ok=True)
    pairs = make_pairs(sum(SPLIT_SIZES.values()))
    for split, size in SPLIT_SIZES.items():
        split_pairs, pairs = pairs[:size], pairs[size:]
        for side, language in enumerate(("en", "hi")):
            text = "".join(f"{pair[side]}\n" for pair in split_pairs)
            (output_directory / f"{split}.{language}").write_text(text, encoding="utf-8")


def make_pairs(count: int, seed: int = 1) -> list[Pair]:
    """Generate `count` sentence pairs, distinct on both sides, deterministically from `seed`."""
    rng = Random(seed)
    templates = (
        _sample_transitive,
        _sample_intransitive,
        _sample_location,
        _sample_description,
        _sample_dative_subject,
    )
    pairs: dict[str, str] = {}
    translations: set[str] = set()
    while len(pairs) < count:
        english, hindi = rng.choices(templates, weights=(5, 2, 1, 1, 1))[0](rng)
        english = english[0].upper() + english[1:]
        if english not in pairs and hindi not in translations:
            pairs[english] = hindi
            translations.add(hindi)
    shuffled = list(pairs.items())
    rng.shuffle(shuffled)  # the small templates are exhausted first
    return shuffled


def build_clause(subject: Phrase, verb: Verb, tense: str, mood: str, complement: Phrase | Pair) -> Pair:
    """Build a clause. `complement` is an object or a locative pair; `mood` is statement, negation or question."""
    hindi_subject, controller = subject.direct, subject
    if isinstance(complement, Phrase):
        if tense == "past":
            hindi_subject, controller = subject.ergative, complement
        complement = complement.english, complement.direct
    affirmative, auxiliary, main = _conjugate_english(verb, tense, subject)
    hindi = f"{hindi_subject} {complement[1]} {_conjugate_hindi(verb, tense, controller, mood == 'negation')}"
    if mood == "question":
        return f"{auxiliary} {subject.english} {main} {complement[0]}?", f"क्या {hindi}?"
    english = f"{auxiliary} not {main}" if mood == "negation" else affirmative
    return f"{subject.english} {english} {complement[0]}.", f"{hindi}।"


def _sample_transitive(rng: Random) -> Pair:
    noun, adjectives, verbs = rng.choice(OBJECTS)
    verb, mood = rng.choice(verbs), _sample_mood(rng)
    # "They read" could be present or past.
    tense = rng.choice(TENSES[1:] if verb.english == verb.english_past else TENSES)
    phrase = _sample_indefinite_phrase(rng, noun, adjectives, bare=tense == "habitual" or mood == "negation")
    return build_clause(_sample_person(rng), verb, tense, mood, phrase)


def _sample_intransitive(rng: Random) -> Pair:
    subject = _sample_person(rng)
    english, hindi = rng.choice([THE, *POSSESSIVES])
    # A possessor that is the subject takes the reflexive possessive.
    room = build_noun_phrase(rng.choice(ROOMS), False, (english, "अपना" if hindi == subject.genitive else hindi))
    locative = _build_locative(IN, room)
    return build_clause(subject, rng.choice(ACTIVITIES), rng.choice(TENSES), _sample_mood(rng), locative)


def _sample_location(rng: Random) -> Pair:
    phrase = _sample_possessed_phrase(rng, rng.choice(OBJECTS)[0])
    english_be, hindi_be = phrase.english_be, phrase.hindi_be
    if rng.random() < 0.4:
        english_be, hindi_be = "were" if phrase.plural else "was", phrase.agree("था", finite=True)
    if rng.random() < 0.25:
        return f"where {english_be} {phrase.english}?", f"{phrase.direct} कहाँ {hindi_be}?"
    preposition = rng.choice([IN, ON, UNDER])
    noun = rng.choice(ROOMS if preposition == IN else FURNITURE)
    locative = _build_locative(preposition, build_noun_phrase(noun, False, THE))
    return f"{phrase.english} {english_be} {locative[0]}.", f"{phrase.direct} {locative[1]} {hindi_be}।"


def _sample_description(rng: Random) -> Pair:
    noun, adjectives, _ = rng.choice(OBJECTS)
    phrase, (english, hindi) = _sample_possessed_phrase(rng, noun), rng.choice(adjectives)
    return (
        f"{phrase.english} {phrase.english_be} {english}.",
        f"{phrase.direct} {phrase.agree(hindi)} {phrase.hindi_be}।",
    )


def _sample_dative_subject(rng: Random) -> Pair:
    noun, adjectives, _ = rng.choice(OBJECTS)
    subject, likes = _sample_person(rng), rng.random() < 0.4
    phrase = _sample_indefinite_phrase(rng, noun, adjectives, bare=likes)
    english, hindi = ("like", f"पसंद {phrase.hindi_be}") if likes else ("need", "चाहिए")
    ending = "s" if subject.english_be == "is" else ""
    return f"{subject.english} {english}{ending} {phrase.english}.", f"{subject.dative} {phrase.direct} {hindi}।"


def _sample_mood(rng: Random) -> str:
    return rng.choices(("statement", "negation", "question"), weights=(3, 1, 1))[0]


def _sample_person(rng: Random, pronouns: bool = True) -> Phrase:
    if pronouns and rng.random() < 0.35:
        return rng.choice(PRONOUNS)
    noun = rng.choice(PEOPLE + RELATIONS)
    determiner = rng.choice(POSSESSIVES) if noun in RELATIONS else THE
    return build_noun_phrase(noun, rng.random() < 0.4, determiner)


def _sample_indefinite_phrase(rng: Random, noun: Noun, adjectives: Sequence[Pair], bare: bool) -> Phrase:
    """Sample a singular or counted noun phrase, or a generic plural if `bare`."""
    determiners = [] if bare else [rng.choice([A] * len(NUMBERS) + [*NUMBERS])]
    modifiers = [rng.choice(adjectives)] if rng.random() < 0.5 else []
    return build_noun_phrase(noun, determiners != [A], *determiners, *modifiers)


def _sample_possessed_phrase(rng: Random, noun: Noun) -> Phrase:
    determiner = rng.choice([THE, *POSSESSIVES])
    if rng.random() < 0.6:
        owner = _sample_person(rng, pronouns=False)
        determiner = owner.english + ("'" if owner.english.endswith("s") else "'s"), owner.genitive
    return build_noun_phrase(noun, rng.random() < 0.5, determiner)


def _build_locative(preposition: Pair, phrase: Phrase) -> Pair:
    return f"{preposition[0]} {phrase.english}", f"{phrase.oblique} {preposition[1]}"


def _inflect_word(word: str, feminine: bool, plural_or_oblique: bool) -> str:
    if not word.endswith("ा") or not (feminine or plural_or_oblique):
        return word
    if word.endswith("या"):
        return word[:-2] + ("ई" if feminine else "ए")
    return word[:-1] + ("ी" if feminine else "े")


def build_noun_phrase(noun: Noun, plural: bool, *modifiers: tuple[str, str]) -> Phrase:
    """`modifiers` are English and Hindi determiners and adjectives. Hindi has nothing for "the"."""
    english = " ".join([*(word for word, _ in modifiers), noun.english_plural if plural else noun.english])
    if english.startswith("a ") and english[2] in "aeiou":
        english = f"an {english[2:]}"

    def inflect_hindi(oblique: bool) -> str:
        words = [_inflect_word(word, noun.feminine, plural or oblique) for _, word in modifiers if word]
        return " ".join([*words, noun.inflect(plural, oblique)])

    oblique = inflect_hindi(oblique=True)
    cases = (f"{oblique} ने", f"{oblique} को", oblique, f"{oblique} का")
    return Phrase(english, inflect_hindi(oblique=False), *cases, noun.feminine, plural)


def _conjugate_english(verb: Verb, tense: str, subject: Phrase) -> tuple[str, str, str]:
    """Return the affirmative form, and the auxiliary and main verb for a question or negation."""
    third_person = subject.english_be == "is"
    if tense == "habitual":
        ending = "es" if verb.english.endswith(("sh", "ch")) else "s"
        return verb.english + ending * third_person, "does" if third_person else "do", verb.english
    if tense == "past":
        return verb.english_past, "did", verb.english
    auxiliary, main = ("will", verb.english) if tense == "future" else (subject.english_be, verb.english_progressive)
    return f"{auxiliary} {main}", auxiliary, main


def _conjugate_hindi(verb: Verb, tense: str, controller: Phrase, negative: bool) -> str:
    """`controller` is what the verb agrees with: the subject, or the object if the subject is ergative."""
    stem = verb.hindi_stem
    if tense == "habitual":
        participle = controller.agree(f"{stem}ता", finite=negative)
        form = participle if negative else f"{participle} {controller.hindi_be}"
    elif tense == "progressive":
        form = f"{stem} {controller.agree('रहा')} {controller.hindi_be}"
    elif tense == "past":
        form = controller.agree(_attach_suffix(stem, "ा"), finite=True)
    else:
        person = "ें" if controller.plural else "ूँ" if controller.first_person else "े"
        form = controller.agree(_attach_suffix(stem, person) + "गा")
    return f"नहीं {form}" if negative else form


def _attach_suffix(stem: str, ending: str) -> str:
    if stem[-1] not in "ाो":
        return stem + ending
    sign = next(sign for sign in _FULL_VOWELS if ending.startswith(sign))
    return stem + _FULL_VOWELS[sign] + ending[len(sign) :]
