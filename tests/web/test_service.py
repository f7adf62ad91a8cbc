"""Responses to valid requests."""

import codecs
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

import libretranslate_aio
import pytest
from libretranslatepy import LibreTranslateAPI

HINDI = "गंगा भारत की सबसे लंबी नदी है और यह हिमालय से निकलती है"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
ARTICLE = (
    "The river floods the valley every year. Farmers in the valley depend on the river. "
    "My uncle likes tea. The floods leave rich soil for the farmers."
)


def test_api_supports_libretranslate_client(shared_server):
    client = LibreTranslateAPI(shared_server.url)
    assert client.translate("good morning", "en", "hi") == "सुप्रभात"
    assert client.translate("सुप्रभात", "auto", "en") == "good morning"
    assert client.detect("இது ஒரு புத்தகம்") == [{"confidence": 100, "language": "ta"}]
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["hi", "ur"]},
        {"code": "hi", "name": "Hindi", "targets": ["en", "ur"]},
        {"code": "ur", "name": "Urdu", "targets": []},
    ]


def test_api_supports_second_libretranslate_client(shared_server):
    with libretranslate_aio.LibreTranslate(shared_server.url) as client:
        translation = client.translate(["good morning", "river"], "auto", "hi", alternatives=1)
        assert (translation.translated_text, translation.alternatives) == (["सुप्रभात", "नदी"], [["शुभ प्रभात"], []])
        assert [item.language for item in translation.detected_language] == ["en", "en"]
        assert (client.detect(HINDI)[0].language, client.languages()[0].targets) == ("hi", ["hi", "ur"])
        assert client.health()
        settings = client.frontend_settings()
        assert (settings.key_required, settings.suggestions, settings.language.target.name) == (False, False, "Hindi")
        with pytest.raises(libretranslate_aio.BadRequestError, match="into Tamil"):
            client.translate("river", "en", "ta")


def test_text_of_character_limit_fits_in_request(start_server):
    server = start_server(max_body_bytes=5000)
    text = "😀" * server.request("/frontend/settings").body["charLimit"]
    assert len(text) > 300 and LibreTranslateAPI(server.url).translate(text, "en", "hi") == text


def test_api_key_is_required_only_for_post(start_server):
    server = start_server(api_key="खुल जा सिमसिम")
    client = LibreTranslateAPI(server.url, "खुल जा सिमसिम")
    assert client.translate("river", "en", "hi") == "नदी"
    assert len(client.languages()) == 2  # a GET with a body
    with pytest.raises(HTTPError, match="403") as rejection:
        LibreTranslateAPI(server.url, "खुल").translate("river", "en", "hi")
    rejection.value.close()
    for path in ("/translate", "/detect", "/summarize", "/search", "/document", "/translate_file"):
        assert [server.request(path, {"api_key": key}).status for key in (None, "", 1, ["खुल जा सिमसिम"])] == [403] * 4
    assert [server.request(path).status for path in ("/", "/health", "/languages")] == [200] * 3


def test_api_key_accepts_bearer_token(start_server):
    server = start_server(api_key="sesame")
    assert server.request("/detect", {"q": "hello"}, {"Authorization": "Bearer sesame"}).status == 200
    assert server.request("/detect", {"q": "hello"}, {"Authorization": "Bearer ÿ"}).status == 403


def build_multipart_request(q, disposition=""):
    parts = [(f'"q"{disposition}', q), ('"source"', b"hi"), ('"target"', b"en")]
    body = b"".join(b"--x\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n" % (n.encode(), v) for n, v in parts)
    return "/translate", body + b"--x--\r\n", {"Content-Type": "multipart/form-data; boundary=x"}


TEXT = "सुप्रभात\nसुप्रभात"
FIELDS = {"q": TEXT, "source": "hi", "target": "en"}
AS_JSON = '{"q": "सुप्रभात\\nसुप्रभात", "source": "hi", "target": "en"}'
ENCODINGS = {
    "JSON": ("/translate", FIELDS),
    "unused fields": ("/translate", FIELDS | {"format": "", "alternatives": None, "api_key": "", "secret": 1}),
    "other language names": ("/translate", FIELDS | {"source": "hin_Deva", "target": "English"}),
    "JSON with a BOM": ("/translate", AS_JSON.encode("utf-8-sig"), {"Content-Type": "Application/JSON; charset=utf-8"}),
    "JSON from curl -d": ("/translate", AS_JSON.encode(), FORM),
    "form": ("/translate", urlencode(FIELDS), FORM),
    "unescaped form": ("/translate", f"q={TEXT}&source=hi&target=en".encode(), FORM),
    "form with a BOM": ("/translate", f"q={quote(codecs.BOM_UTF8 + TEXT.encode())}&source=hi&target=en", FORM),
    "Java's offer of HTTP/2": ("/translate", FIELDS, {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}),
    "query string": (f"/translate?{urlencode(FIELDS)}", b""),
    "multipart": build_multipart_request(TEXT.encode()),
    "file with CR": build_multipart_request(TEXT.replace("\n", "\r").encode(), '; filename="a.txt"'),
    "file from Notepad": build_multipart_request(TEXT.replace("\n", "\r\n").encode("utf-16"), '; filename="a.txt"'),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_translate_accepts_every_body_encoding(shared_server, encoding):
    assert shared_server.request(*ENCODINGS[encoding]).body["translatedText"] == "good morning\ngood morning"


def test_translate_returns_lists_for_list_input(shared_server):
    response = shared_server.translate(["good morning", "", "42", HINDI], source="auto", alternatives=1).body
    assert response["translatedText"] == ["सुप्रभात", "", "42", HINDI]
    assert response["alternatives"] == [["शुभ प्रभात"], [], [], []]
    assert [detection["language"] for detection in response["detectedLanguage"]] == ["en", "und", "und", "hi"]
    assert 50 < response["detectedLanguage"][3]["confidence"] <= 100
    assert shared_server.translate(["river"]).body["translatedText"] == ["नदी"]
    assert shared_server.request("/translate", "q=river&q=sea&source=en&target=hi", FORM).body["translatedText"] == [
        "नदी",
        "SEA",
    ]
    assert shared_server.translate(["river", "sea"] * 500).body["translatedText"] == ["नदी", "SEA"] * 500


def test_translate_detects_and_transliterates_romanized_text(shared_server):
    response = shared_server.translate(["aaj mausam kaisa hai", "good morning"], source="auto").body
    assert response["translatedText"] == ["आज मौसम कैसा है", "सुप्रभात"]
    assert [detection["language"] for detection in response["detectedLanguage"]] == ["hi-Latn", "en"]
    response = shared_server.translate("aaj ghar", source="hi-Latn", target="en").body
    assert response["translatedText"] == "आज घर"  # the stub engine returns its input
    page = shared_server.translate("<p>aaj <b>ghar</b></p>", source="hi-Latn", format="html").body["translatedText"]
    assert page == "<p>आज <b>घर</b></p>"


def test_translate_passes_through_texts_without_words(shared_server):
    texts = ["https://example.com", "%s", "user_name", "5G", "<b>5</b>", "me@example.com " * 20]
    assert shared_server.translate(texts, source="auto").body["translatedText"] == texts
    assert shared_server.translate(["river", *texts], source="auto").body["translatedText"] == ["नदी", *texts]


def test_translate_alternatives_exclude_best_translation(shared_server):
    response = shared_server.translate("good morning", alternatives=5).body
    assert (response["translatedText"], response["alternatives"]) == ("सुप्रभात", ["शुभ प्रभात", "नमस्ते"])


def test_translate_routes_through_pivot_language(shared_server):
    assert shared_server.translate("सुप्रभात", source="hi", target="ur").body["translatedText"] == "صبح بخیر"
    assert {"source": "hi", "target": "ur", "via": "en"} in shared_server.request("/capabilities").body["routes"]


def test_translate_html_detects_language_from_visible_text(shared_server):
    script = "<script>if (this is the thing that we want) then do it for all of them</script>"
    response = shared_server.translate(f"{script}<p>सुप्रभात</p>", source="auto", target="en", format="html").body
    assert response["translatedText"] == f"{script}<p>good morning</p>"


def test_summarize_extracts_and_translates(shared_server):
    summary = shared_server.request("/summarize", {"q": ARTICLE, "sentences": 2, "keywords": 3}).body
    assert set(summary) == {"language", "sentences", "keywords"}
    assert (summary["language"], len(summary["sentences"]), len(summary["keywords"])) == ("en", 2, 3)
    assert all(sentence in ARTICLE and "uncle" not in sentence for sentence in summary["sentences"])
    translated = shared_server.request("/summarize", {"q": ARTICLE, "sentences": 2, "target": "hi"}).body
    assert translated["translatedSentences"] == [sentence.upper() for sentence in summary["sentences"]]


def test_summarize_requires_known_language_only_to_translate(shared_server):
    french = "Le fleuve déborde dans la vallée chaque année."
    assert shared_server.request("/summarize", {"q": french}).body["sentences"] == [french]
    assert "can't be detected" in shared_server.request("/summarize", {"q": french, "target": "hi"}).body["error"]


@pytest.mark.parametrize(("query", "language"), [("नदी", "hi"), ("river", "en")])
def test_search_returns_highlighted_hits(shared_server, query, language):
    results = shared_server.request("/search", {"q": query}).body
    (hit,) = results["hits"]
    assert (results["queryLanguage"], hit["id"]) == (language, "<b>ganga</b>")
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["नदी"]


def test_document_returns_whole_hit(shared_server):
    expected = {"id": "delhi", "title": "", "text": "दिल्ली भारत की राजधानी है।", "language": "hi"}
    assert shared_server.request("/document", {"id": "delhi"}).body == expected
    assert shared_server.request("/document", {"id": "agra"}).status == 404


def test_search_without_index_returns_404(start_server):
    response = start_server().request("/search", {"q": "river"})
    assert (response.status, "--index" in response.body["error"]) == (404, True)


def test_openapi_examples_match_response_schemas(shared_server):
    openapi = shared_server.request("/openapi.json").body
    schemas = openapi["components"]["schemas"]
    paths = {"/translate", "/detect", "/summarize", "/search", "/languages", "/health", "/capabilities"}
    paths |= {"/document", "/frontend/settings"}
    assert set(openapi["paths"]) == paths | {"/translate_file", "/download_file/{token}/{name}"}
    assert list(openapi["paths"]["/translate_file"]["post"]["requestBody"]["content"]) == ["multipart/form-data"]
    assert shared_server.request("/spec").body == openapi

    def resolve_schema(content):
        schema = content["application/json"]["schema"]
        return schemas[schema.get("items", schema)["$ref"].rpartition("/")[2]]

    for path in paths:
        ((method, operation),) = openapi["paths"][path].items()
        fields = None
        if method == "post":
            assert len(operation["requestBody"]["content"]) == 3
            assert "422" not in operation["responses"]
            request_schema = resolve_schema(operation["requestBody"]["content"])
            fields = {name: request_schema["properties"][name]["examples"][0] for name in request_schema["required"]}
        body, schema = (
            shared_server.request(path, fields).body,
            resolve_schema(operation["responses"]["200"]["content"]),
        )
        assert set(schema["required"]) <= set(body[0] if isinstance(body, list) else body)
        assert set(body[0] if isinstance(body, list) else body) <= set(schema["properties"])


@pytest.mark.parametrize(("text_format", "template"), [("text", "{}"), ("html", "<p>river</p><p>{}</p>")])
def test_translate_reports_confidence_warnings_and_origin(shared_server, text_format, template):
    texts = [template.format("river"), template.format("open the gate")]  # the stub only upper-cases the second
    response = shared_server.translate(texts, format=text_format).body
    assert response["warnings"] == [[], ["low-confidence", "untranslated"]]
    assert response["confidence"][0] > 0.9 and response["confidence"][1] == 0
    assert response["origin"] == ["model", "model"]
