"""Text in several languages: translation with the source `auto`, its segments, and /detect's candidates."""

import pytest

HINDI = "गंगा भारत की सबसे लंबी नदी है।"


def describe_segments(text, response):
    return [
        (
            text[slice(*item["source"])],
            response["translatedText"][slice(*item["target"])],
            item["language"],
            item["origin"],
        )
        for item in response["segments"]
    ]


def test_auto_translates_only_foreign_sentences(shared_server):
    text = f"😀\n{HINDI} {HINDI}\n\ngood morning\n42\naaj mausam kaisa hai\nriver"
    response = shared_server.translate(text, source="auto", segments=True, alternatives=1).body
    assert response["translatedText"] == f"😀\n{HINDI} {HINDI}\n\nसुप्रभात\n42\nआज मौसम कैसा है\nनदी"
    assert response["alternatives"] == [response["translatedText"].replace("सुप्रभात", "शुभ प्रभात")]
    assert response["detectedLanguage"]["language"] != "hi"
    assert describe_segments(text, response) == [
        *[(HINDI, HINDI, "hi", "source")] * 2,
        ("good morning", "सुप्रभात", "en", "model"),
        ("aaj mausam kaisa hai", "आज मौसम कैसा है", "hi-Latn", "transliteration"),
        ("river", "नदी", "en", "model"),
    ]


def test_auto_reports_target_only_if_nothing_is_translated(shared_server):
    response = shared_server.translate([HINDI, f"{HINDI} {HINDI} good morning"], source="auto").body
    assert response["translatedText"] == [HINDI, f"{HINDI} {HINDI} सुप्रभात"]
    assert [item["language"] for item in response["detectedLanguage"]] == ["hi", "en"]


def test_names_keep_language_of_surrounding_text(shared_server):
    text = "The members of the committee are listed below.\nRavi Kumar Sharma Yadav\nSeema Devi"
    response = shared_server.translate(text, source="auto", target="en", segments=True).body
    assert (response["translatedText"], {item["origin"] for item in response["segments"]}) == (text, {"source"})


@pytest.mark.parametrize("sentence", ["இது ஒரு புத்தகம்.", "یہ ایک کتاب ہے۔"], ids=["no model", "no route"])
def test_sentence_that_cannot_be_translated_is_flagged(shared_server, sentence):
    response = shared_server.translate(f"{HINDI} {sentence}", source="auto", segments=True).body
    assert response["translatedText"] == f"{HINDI} {sentence}"
    assert ["untranslated" in item["warnings"] for item in [response, *response["segments"]]] == [True, False, True]


def test_sentence_in_unserved_language_of_served_script_is_flagged(shared_server):
    text = f"{HINDI} {HINDI} {HINDI} मी आज शाळेत जाणार नाही कारण मला बरं वाटत नाही."
    response = shared_server.translate(text, source="auto", segments=True).body
    assert ["untranslated" in item["warnings"] for item in response["segments"]] == [False, False, False, True]


def test_sentence_in_unknown_latin_language_is_copied(shared_server):
    sentence = "Wir können heute leider nicht kommen, weil es draußen schneit."
    text = "The train has not left the station yet, and we are all waiting for it.\n" * 3 + sentence
    response = shared_server.translate(text, source="auto").body
    assert response["translatedText"].startswith("THE TRAIN") and response["translatedText"].endswith(sentence)
    assert "untranslated" in response["warnings"]


def test_copied_sentence_with_foreign_words_is_flagged(shared_server):
    text = "It is late. मैंने कहा कि please turn off the light in the kitchen and the bedroom."
    response = shared_server.translate(text, source="auto", target="en", segments=True).body
    assert response["translatedText"] == text
    assert ["untranslated" in item["warnings"] for item in [response, *response["segments"]]] == [True, False, True]


def test_language_changes_at_lowercase_sentence(shared_server):
    response = shared_server.translate("Please call my mother. mujhe bhookh lagi hai", source="auto").body
    assert response["translatedText"].startswith("PLEASE CALL MY MOTHER")
    assert response["translatedText"].endswith(" मुझे भूख लगी है")


def test_auto_translates_foreign_paragraphs_of_html(shared_server):
    response = shared_server.translate(f"<p>{HINDI}</p><p><b>good morning</b></p>", source="auto", format="html").body
    assert response["translatedText"] == f"<p>{HINDI}</p><p><b>सुप्रभात</b></p>"


def test_romanized_segment_has_native_source(shared_server):
    (segment,) = shared_server.translate("aaj ghar", source="hi-Latn", target="en", segments=True).body["segments"]
    assert (segment["source"], segment["nativeSource"]) == ([0, 8], "आज घर")
    capabilities = shared_server.request("/capabilities").body
    assert "hi-Latn" in capabilities["romanizedSources"] and "hi-Latn" in capabilities["languages"]


def test_detect_lists_candidates_in_descending_order(shared_server):
    def detect(text):
        candidates = shared_server.request("/detect", {"q": text}).body
        confidences = [item["confidence"] for item in candidates]
        assert confidences == sorted(confidences, reverse=True) and sum(confidences) < 100.2
        return [item["language"] for item in candidates]

    assert detect(f"{HINDI} {HINDI} The river is long.") == ["hi", "en"]
    assert len(ambiguous := detect("भारत")) == len(set(ambiguous)) > 1
    assert detect("42") == ["und"]
