"""Generating the inflected forms of English words. The word lists are model-written."""

import re


def _parse_forms(table: str) -> dict[str, list[str]]:
    return {lemma: forms.split(",") for lemma, forms in (entry.split(":") for entry in table.split())}


_IRREGULAR_PLURALS = _parse_forms("""
    child:children foot:feet goose:geese tooth:teeth mouse:mice louse:lice ox:oxen person:people,persons
    calf:calves elf:elves half:halves hoof:hooves knife:knives leaf:leaves life:lives loaf:loaves scarf:scarves
    shelf:shelves thief:thieves wife:wives midwife:midwives housewife:housewives wolf:wolves quiz:quizzes
    grandchild:grandchildren stomach:stomachs monarch:monarchs epoch:epochs basis:bases axis:axes
    bacterium:bacteria curriculum:curricula,curriculums medium:media,mediums ovum:ova stratum:strata
    memorandum:memoranda,memorandums criterion:criteria phenomenon:phenomena protozoon:protozoa
    alumnus:alumni bacillus:bacilli cactus:cacti fungus:fungi nucleus:nuclei radius:radii stimulus:stimuli
    syllabus:syllabi,syllabuses alga:algae antenna:antennae,antennas formula:formulae,formulas larva:larvae
    vertebra:vertebrae appendix:appendices index:indices,indexes matrix:matrices vertex:vertices
""")
# Past forms that are also other common words, such as "left", "saw" and "found", are omitted.
_IRREGULAR_PAST_FORMS = _parse_forms("""
    begin:began,begun bite:bitten bleed:bled break:broke,broken breastfeed:breastfed bring:brought build:built
    burn:burnt,burned buy:bought catch:caught choose:chose,chosen dig:dug draw:drew,drawn drink:drank,drunk
    drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed fight:fought fly:flew,flown forget:forgot,forgotten
    freeze:froze,frozen give:gave,given go:went,gone grow:grew,grown hide:hid,hidden hold:held keep:kept know:knew,known
    lend:lent lose:lost make:made meet:met pay:paid repay:repaid ride:rode,ridden run:ran see:seen seek:sought sell:sold
    send:sent shake:shook,shaken sing:sang,sung sit:sat sleep:slept sow:sowed,sown speak:spoke,spoken spend:spent
    steal:stole,stolen swell:swelled,swollen swim:swam,swum take:took,taken teach:taught tell:told throw:threw,thrown
    wake:woke,woken wear:wore,worn win:won withdraw:withdrew,withdrawn write:wrote,written
""")
# These look like inflected forms, but usually have a meaning of their own.
_LEXICALIZED_FORMS = frozenset(
    re.findall(
        r"\w+",
        """
        aids arms customs goods means news odds premises remains summons thanks does its his this was has yes
        accounting banking bearing bedding being boring building ceiling clothing dressing engineering evening
        farming fishing heading housing interesting learning marketing meeting morning nursing opening outing painting
        parking printing schooling seasoning setting shipping spring string training wedding earring herring
        bed feed need seed shed speed weed wicked united
        """,
    )
)
_SHORT_FINAL_SYLLABLE = re.compile(r"(?:qu|[^aeiou]|^)[aeiou][bdglmnprt]$")
_VOWEL_RUN = re.compile(r"[aeiouy]+")
_CONSONANT_Y = re.compile(r"[^aeiou]y$")


def inflect_word(word: str, is_verb: bool) -> list[str]:
    """Return the plural of the lowercase English `word` and, if it can be a verb, its -ed and -ing forms."""
    forms = _IRREGULAR_PLURALS.get(word) or _build_s_forms(word)
    if is_verb:
        past_forms, participles = _build_verb_forms(word)
        forms = [*forms, *_IRREGULAR_PAST_FORMS.get(word, past_forms), *participles]
    return [form for form in forms if form not in _LEXICALIZED_FORMS]


def _build_s_forms(word: str) -> list[str]:
    if word.endswith("sis"):
        return [word[:-2] + "es"]
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return [word + "es"]
    if _CONSONANT_Y.search(word):
        return [word[:-1] + "ies"]
    if word.endswith("man"):
        return [word[:-2] + "en", word + "s"]
    return [word + "s", word + "es"] if word.endswith("o") else [word + "s"]


def _build_verb_forms(word: str) -> tuple[list[str], list[str]]:
    """Return the regular past forms and present participles."""
    if word.endswith("ie"):
        return [word + "d"], [word[:-2] + "ying"]
    if word.endswith("e"):
        return [word + "d"], [word + "ing" if word.endswith(("ee", "oe", "ye")) else word[:-1] + "ing"]
    if _CONSONANT_Y.search(word):
        return [word[:-1] + "ied"], [word + "ing"]
    stems = [word]
    if _SHORT_FINAL_SYLLABLE.search(word):  # in a longer word, doubling depends on stress: "referred", "offered"
        stems = [word + word[-1]] + stems * (len(_VOWEL_RUN.findall(word)) > 1)
    return [stem + "ed" for stem in stems], [stem + "ing" for stem in stems]
