import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.sentences import compute_duplicate_key, find_sentence_ranges, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Pay Rs. 2,45,000 to Dr. Rao today.", "Keep the receipt."],
        ["Is it late?", "Yes!", "Go home."],
        ["turn it off.", "play a song"],
        ["A. P. J. Abdul Kalam met M.S. Swaminathan.", "They talked."],
        ["So do I.", "Turn off the light."],
        ["Take vitamin C.", "Rest well."],
        ["She got an A.", "It was easy."],
        ["Did I. K. Gujral meet John F. Kennedy or read Rao v. The State?", "Ask R. Rao."],
        ["विटामिन सी.", "इसे रोज़ लो."],
        ["The answer is no.", "See No. 5 on p. 12."],
        ["Come at 5 p.m.", "Bring tea, milk, etc. and some fruit, e.g. Alphonso mangoes."],
        ["The U.S. Army left on Jan. 26.", "It rained."],
        ["“Go!” said Ravi.", "“Why?”", "She left (quickly).", "He said “no.”", "Fine."],
        ["It rained.[12]", "Rao et al.[3] said “go.”[4][citation needed]", "We left."],
        ["वे आए।[१]", "वे बैठे।[2]"],
        ["It costs 4.375 at example.org today."],
        ["1. Boil the water.", "2. Add tea."],
        ["Well... maybe not...", "Ask again."],
        ["wake me at five a. m. tomorrow with b. b. c. news"],
        ["डॉ. शर्मा आए।", "वे बैठे।"],
        ["वह आया.", "वह गया।"],
        ["यह घर है.", "वह बड़ा था.", "ठीक है |", "चलो"],
        ["ए. पी. जे. अब्दुल कलाम और एम.एस. धोनी आए।", "क्या तुम आओगे?", "हाँ।"],
        ["धर्मक्षेत्रे कुरुक्षेत्रे ॥१॥", "सञ्जय उवाच ॥"],
        ["सौ. पाटील आल्या.", "त्या बसल्या."],
        ["ডা. সেন এলেন।", "তিনি বসলেন।"],
        ["সে এল\u09f7", "সে গেল\u09f7"],
        ["हाँ.", "वह आया."],
        ["ਡਾ. ਸਿੰਘ ਆਏ।", "ਉਹ ਬੈਠੇ।"],
        ["ડૉ. પટેલ આવ્યા છે.", "તે બેઠા."],
        ["ଡ. ଦାସ ଆସିଲେ।", "ସେ ବସିଲେ।"],
        ["திரு. மு. க. ராமன் ரூ. 500 கொடுத்தார்.", "அவர் சென்றார்."],
        ["డా. ఎన్. రావు వచ్చారు.", "ఆయన కూర్చున్నారు."],
        ["ಡಾ. ಎಸ್. ರಾವ್ ಬಂದರು.", "ಅವರು ಕುಳಿತರು."],
        ["ഡോ. എം. നായർ വന്നു.", "അദ്ദേഹം ഇരുന്നു."],
        ["وہ آیا۔", "ایم۔ اے۔ خان آئے۔", "کیا تم آؤ گے؟", "ہاں۔"],
        ["ᱤᱧ ᱥᱮᱱᱚᱜᱼᱟ ᱾", "ᱟᱢ ᱦᱤᱡᱩᱜ ᱢᱮ ᱾"],
        ["ꯑꯩ ꯆꯠꯂꯦ꯫", "ꯅꯪ ꯂꯥꯛꯎ꯫"],
    ],
)
def test_split_sentences_finds_exact_boundaries(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_split_sentences_splits_after_danda_without_space():
    assert split_sentences("वे आए।वे बैठे।") == ["वे आए।", "वे बैठे।"]


def test_split_sentences_splits_at_line_break():
    assert split_sentences("  Ask Dr.\n\n12\nRao  ") == ["Ask Dr.", "12", "Rao"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*" .?!\n।\"', ", "Dr", "a", "I", "Go", "etc", "no", "5", "है", ". "])).map("".join))
def test_split_sentences_is_lossless_and_can_ignore_case(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
    assert find_sentence_ranges(text.upper(), ignore_case=True) == find_sentence_ranges(text.lower(), ignore_case=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Where is the well-known shop?", "where is  the wellknown shop"),
        ("\u095eोन करो।", "फ\u093cोन करो ."),
        ("അവള\u0d4d\u200d", "അവൾ!"),
        ("- COVID-19 costs Rs.5...5", "covid 19 costs rs 5 5"),
        ("फोन करो |", "फोन करो।"),
        ("সে এল\u09f7", "সে এল।"),
        ("బస్\u200cలో", "బస్లో"),
        ("\u0643تاب\u064aں", "کتابیں۔"),
    ],
)
def test_duplicate_key_matches_equivalent_sentences(first, second):
    assert compute_duplicate_key(first) == compute_duplicate_key(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("दिन", "दीन"),
        ("பல்", "பல"),
        ("কাল", "কল"),
        ("జలం", "జల"),
        ("जरा", "ज\u093cरा"),
        ("3.5 kg", "35 kg"),
        ("it is -5 degrees", "it is 5 degrees"),
        ("(–५)", "(५)"),
        ("-₹5", "₹5"),
        ("add .5 kg", "add 5 kg"),
        ("-.5", ".5"),
        ("50%", "50"),
        ("C++", "C"),
        ("₹5", "$5"),
    ],
)
def test_duplicate_key_separates_distinct_sentences(first, second):
    assert compute_duplicate_key(first) != compute_duplicate_key(second)
