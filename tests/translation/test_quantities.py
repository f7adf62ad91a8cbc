def test_number_words_are_left_to_the_model_in_a_language_without_a_table(make_stub_translator):
    translator = make_stub_translator(lambda text: text.replace("million", "Millionen"), "en", "de")
    assert translator.translate(["2 million"]) == ["2 Millionen"]
