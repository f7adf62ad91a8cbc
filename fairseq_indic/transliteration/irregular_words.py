"""Spellings that letter models do not predict: chat abbreviations, and conventional English names. Model-written."""

from functools import cache

from fairseq_indic.text.normalization import normalize

# An entry is LATIN=NATIVE,NATIVE, with the more probable spelling first.
_ROMANIZED_WORDS = {
    "hi": """
        h=है,हैं hai=है,हैं he=है hain=हैं hn=हैं,हाँ hu=हूं hun=हूं hoon=हूं m=में,मैं me=में mai=मैं,में main=मैं,में
        mein=में,मैं mei=में k=के,कि b=भी v=भी bi=भी n=न nhi=नहीं nahi=नहीं nai=नहीं,नई ni=नहीं kr=कर kro=करो krna=करना
        pr=पर or=और kyu=क्यों kyun=क्यों kyon=क्यों q=क्यों kyuki=क्योंकि ye=ये,यह yeh=यह wo=वो,वह vo=वो,वह woh=वह,वो
        voh=वह to=तो toh=तो do=दो bht=बहुत bhut=बहुत bohot=बहुत bahot=बहुत bhot=बहुत acha=अच्छा accha=अच्छा kch=कुछ
        kuch=कुछ mje=मुझे muje=मुझे yaha=यहाँ waha=वहाँ kaha=कहाँ,कहा rha=रहा rhi=रही rhe=रहे gya=गया gyi=गई gye=गए
        hum=हम the=थे ap=आप sb=सब kare=करें,करे karen=करें plz=प्लीज़ pls=प्लीज़ ok=ओके
    """,
    "ur": "h=ہے hai=ہے,ہیں hain=ہیں k=کے,کہ ke=کے,کہ main=میں mein=میں nhi=نہیں nahi=نہیں ye=یہ yeh=یہ wo=وہ woh=وہ",
}
_ENGLISH_NAMES = {
    "hi": """
        london=लंदन,लन्दन delhi=दिल्ली lucknow=लखनऊ mumbai=मुंबई,मुम्बई bangalore=बैंगलोर bengaluru=बेंगलुरु
        calcutta=कलकत्ता ahmedabad=अहमदाबाद allahabad=इलाहाबाद meerut=मेरठ cuttack=कटक mysore=मैसूर
        indore=इंदौर lahore=लाहौर vellore=वेल्लोर coimbatore=कोयंबटूर gurgaon=गुड़गांव kerala=केरल
        punjab=पंजाब assam=असम goa=गोवा ganges=गंगा singapore=सिंगापुर america=अमेरिका china=चीन russia=रूस
        france=फ्रांस italy=इटली paris=पेरिस moscow=मॉस्को chicago=शिकागो europe=यूरोप australia=ऑस्ट्रेलिया
        kolkata=कोलकाता chennai=चेन्नई pune=पुणे varanasi=वाराणसी hyderabad=हैदराबाद india=इंडिया,भारत
        verma=वर्मा mukherjee=मुखर्जी banerjee=बनर्जी tagore=टैगोर iyer=अय्यर mohammed=मोहम्मद
        john=जॉन george=जॉर्ज michael=माइकल thomas=थॉमस james=जेम्स mary=मैरी
    """,
}


@cache
def get_native_spellings(language: str, is_english: bool) -> dict[str, list[str]]:
    """Return the spellings in the primary script of `language` by Latin word: English names, or romanized words."""
    table = (_ENGLISH_NAMES if is_english else _ROMANIZED_WORDS).get(language, "")
    return {latin: natives.split(",") for latin, natives in (entry.split("=") for entry in normalize(table).split())}


@cache
def get_english_spellings(language: str) -> dict[str, str]:
    """Return the conventional English name by word of `language`."""
    return {native: latin for latin, natives in get_native_spellings(language, True).items() for native in natives}
