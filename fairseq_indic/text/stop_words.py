"""Stop word lists: articles, pronouns, adpositions, conjunctions and copulas, but never negation.

The lists are model-written.
"""

import logging

from fairseq_indic.text.normalization import normalize

logger = logging.getLogger(__name__)

_STOP_WORDS = {
    "as": "আৰু বা কিন্তু যে এই সেই এটা এজন মই আমি তুমি তেওঁ সি তাই ই হয় আছে আছিল বাবে পৰা লগত যদি তেওঁৰ মোৰ",
    "bn": """এবং ও আর বা কিন্তু যে এই সেই এটি এটা একটি একটা আমি আমরা তুমি আপনি সে তিনি তারা তার আমার হয় আছে ছিল জন্য
        থেকে সঙ্গে সাথে যদি তা""",
    "en": """a an the and or but if as of at by for from in into on to with about than that this these those it its i
        me my we us our you your he him his she her they them their am is are was were be been being there so
        such""",
    "gu": "અને અથવા પણ કે આ તે એ એક હું અમે તમે તેઓ છે છું છો હતો હતી હતા હતું માટે સાથે પર જો તો જ જે",
    "hi": """और या लेकिन कि तो भी ही का की के को में से पर ने तक लिए यह वह ये वे इस उस इन उन एक मैं हम तुम आप मुझे
        मेरा मेरी मेरे है हैं हूँ हूं हो था थी थे जो""",
    "kn": "ಮತ್ತು ಅಥವಾ ಆದರೆ ಈ ಆ ಒಂದು ಇದು ಅದು ನಾನು ನಾವು ನೀನು ನೀವು ಅವನು ಅವಳು ಅವರು ಇದೆ ಎಂದು ಹಾಗೂ ಕೂಡ ನನ್ನ ಅವರ",
    "mai": "आ वा मुदा जे ई ओ एहि ओहि एक एकटा हम अहाँ अछि छल छथि मे सँ पर केँ लेल सेहो तँ",
    "ml": """ഒരു ഈ ആ ഇത് അത് ഞാൻ ഞങ്ങൾ നീ നിങ്ങൾ അവൻ അവൾ അവർ ആണ് ഉണ്ട് എന്ന് എന്ന എന്നാൽ അല്ലെങ്കിൽ പക്ഷേ എന്റെ
        വേണ്ടി നിന്ന്""",
    "mr": "आणि व किंवा पण की हा ही हे तो ती ते या त्या एक मी आम्ही तू तुम्ही आहे आहेत होता होती होते जर तर जो जे",
    "ne": "र वा तर कि यो त्यो यी ती एक एउटा म हामी तिमी तपाईं ऊ उनी छ छन् हो थियो पनि लागि नै",
    "or": "ଏବଂ ଓ ବା କିନ୍ତୁ ଯେ ଏହି ସେହି ଏହା ଏକ ମୁଁ ଆମେ ତୁମେ ଆପଣ ସେ ସେମାନେ ଅଛି ଅଟେ ଥିଲା ପାଇଁ ସହ ମଧ୍ୟ",
    "pa": "ਅਤੇ ਤੇ ਜਾਂ ਪਰ ਕਿ ਦਾ ਦੀ ਦੇ ਨੂੰ ਨੇ ਵਿੱਚ ਤੋਂ ਲਈ ਨਾਲ ਇਹ ਉਹ ਇਸ ਉਸ ਇੱਕ ਮੈਂ ਅਸੀਂ ਤੁਸੀਂ ਹੈ ਹਨ ਸੀ ਸਨ ਵੀ ਹੀ ਜੋ",
    "sa": "च वा तु अपि एव इति हि सः सा तत् ते एषः एतत् अयम् इदम् अहम् वयम् त्वम् अस्ति सन्ति आसीत् यत् सह",
    "sd": "۽ يا پر ته جو جي جا کي ۾ تي کان لاءِ سان هي اهو اها هن هڪ مان اسان توهان آهي آهن هو هئي به",
    "su": """jeung sareng atawa atanapi tapi nu anu di ka ti dina kana tina ku keur pikeun kanggo ieu éta eta téh teh
        mah ogé oge abdi kuring urang anjeun manéhna maranéhna yén nyaéta""",
    "ta": """ஒரு மற்றும் அல்லது ஆனால் இந்த அந்த இது அது நான் நாம் நாங்கள் நீ நீங்கள் அவன் அவள் அவர் அவர்கள் என்று என
        என் உள்ள ஆகும்""",
    "te": """ఒక మరియు లేదా కానీ ఈ ఆ ఇది అది నేను మేము మనం నీవు నువ్వు మీరు అతను ఆమె వారు అని యొక్క కోసం నుండి కూడా నా
        ఉంది""",
    "ur": """اور یا لیکن کہ تو بھی ہی کا کی کے کو میں سے پر نے تک لیے یہ وہ اس ان ایک ہم تم آپ ہے ہیں ہوں تھا تھی تھے
        جو""",
}


def get_stop_words(language: str, warn: bool = True) -> frozenset[str]:
    """Return the normalized, lower-case stop words for the code `language`. `warn` logs a missing list."""
    if warn and language not in _STOP_WORDS:
        logger.warning("There is no list of stop words for %s, so none are removed.", language)
    return frozenset(normalize(_STOP_WORDS.get(language, "")).split())
