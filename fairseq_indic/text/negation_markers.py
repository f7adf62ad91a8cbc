"""The words and idioms that express negation in each language. The tables are model-written.

Every entry is a white-space-separated list of regular expressions over normalized, lower-case text.
"""

from typing import NamedTuple


class NegationMarkers(NamedTuple):
    """One language's negation. The first four fields match whole words, and the first to match applies.

    Attributes:
        explicit: Negates its clause, so a translation must express it: "not", "never", "unable".
        privative: Negates a phrase, which a translation may express by an affix: "without".
        implicit: Can be the translation of an explicit negation, but need not be translated by one: "fail".
        licensing: Is not negative, but its translation can have an explicit negation: "until", "only".
        exceptions: Words that match one of the above by accident.
        idioms: Phrases whose explicit negation is only licensing: "not only". `_` is a space.
        prohibitive: Phrases that make the clause a negative command. `_` is a space.
    """

    explicit: str
    privative: str = ""
    implicit: str = ""
    licensing: str = ""
    exceptions: str = ""
    idioms: str = ""
    prohibitive: str = ""


_HINDI = NegationMarkers(
    explicit="नह[ीि][ंँ]? न ना मत",
    privative="बिना बग़?ैर असमर्थ",
    implicit=r"""[अ]स[ंफ](?:भव|ल|लता)\w* नाकाम\w* नामुमकिन विफल\w* इ[ंन]्?कार मना अस्वी\w+ अभाव रहित \w+हीन ग़?ैर\w*
        अज्ञात अनजान\w* अयोग्य अक्षम असहमत\w* अनुपलब्ध अनुपस्थित अमान्य अनावश्यक अपर्याप्त नापसंद वर्जित निषि?े?द्?ध
        बजाय""",
    licensing=r"""केवल सिर्फ़? अलावा सिवाय? शायद मुश्किल कमी भूल\w* वरना अन्यथा चाहे बेकार व्यर्थ ग़?लत बाज़? वंचित
        अन\w{3,} अ[वसशपधचदटमन][\u093e-\u094c\u0902]?\w{3,} नि[रःष]्?\w{3,} बे\w{4,} ला(?:पता|परवाह)\w*""",
    idioms=r"""न_(?:केवल|सिर्फ़?) ना_(?:केवल|सिर्फ़?) ही_नहीं(?=,?_(?:\w+_){0,2}(?:बल्कि|वरन्?|अपितु))
        (\w+)[_-]ना?[_-]\1 (?:है|हैं|हो|हूँ|हूं|था|थी|थे|\w+[ओोए]|\w+(?:ें|गे|गा|गी|ना)),?_ना?(?=\W*$|,) या_नहीं
        कि_नहीं(?=\W*$) नहीं_तो क्यों_ना? जब_तक(?:_\w+){0,12}?_(?:न|ना|नहीं) न_जाने
        मत(?=_(?:है|था|थे|में|से|के|को|का|की|पर|मिले)) इतना_ही_नहीं यही_नहीं कोई_(?:बात|शक|संदेह)_नहीं
        (?:कितन[ाीे]|चाहे)(?:_\w+){0,8}?_क्यों_न""",
    prohibitive=r"मत (?:ना?|नहीं)_(?!चाहिए|चाहिये|हो\b)\w+(?:ें|ो|िए|िये|ओ|एं|एँ)(?=\W*$)",
)

NEGATION_MARKERS = {
    "en": NegationMarkers(
        explicit=r"""not no never cannot none nobody nothing nowhere neither nor noone unable
            (?:do|does|did|is|are|was|were|has|have|had|ca|wo|ai|sha|could|should|would|must|might|need|dare)n'?t""",
        privative="without",
        implicit=r"""fail(?:s|ed|ing|ure)? lack(?:s|ed|ing)? refus\w+ den(?:y|ies|ied) forbid\w* prohibit\w* avoid\w*
            hardly scarcely barely lest unless absen(?:t|ce) missing instead non\w* refrain\w* devoid inability
            un(?!der|i[tfvoq])\w{2,}(?:ed|ble|ing|ful|ly|al|ary|ant|ent|ate|wn|en)
            un(?:aware|clear|fit|safe|sure|true|happy) im(?:poss|prop|pract)\w+
            in(?:correct|valid|capab|suffic|adequa|eligib|compl|access|visib)\w* illegal\w* irrelevant
            dis(?:agree|like|obe|allow|approv|regard|belie)\w* \w{3,}less""",
        licensing=r"""un(?!der|i[tfvoq])\w{2,} dis\w{4,} mis\w{3,} i(?:m[bmp]|n|ll|rr)\w+(?:ble|ent|ate|ive|ite) only
            except but little few rarely seldom yet till whether otherwise else rather regardless despite however
            whatever ignor\w+ prevent\w* stop\w* ceas\w+ ban(?:s|ned)? reject\w* declin\w+ neglect\w* forg[eo]t\w*
            doubt\w* beware careful wrong false lost empty free vain beyond nope nah worry mind hate\w* out""",
        exceptions="bless nonetheless nevertheless",
        idioms=r"""not_(?:only|just|merely|to_mention) no_(?:doubt|matter|sooner|wonder|problem|worries) or_not
            no\.(?=_?[\d\ufdd0-\ufddf])_?\S+ (?:nothing|none)_(?:but|other_than|less_than|short_of)
            (?<=,_)\w+n't_(?:i|you|he|she|it|we|they|there)(?=\W*$) (?<=,_)no(?=\?) why_(?:not|don't_(?:you|we))
            if_not(?=,) last_but_not_least never_mind no_(?:less|fewer)_than
            (?:can't|cannot|couldn't)_(?:help_but|wait_to) not_until second_to_none""",
        prohibitive=r"^\W*(?:(?:please|and|but|so|just|now|then)\W+)*(?:do_not|don'?t|never)(?!_(?:i|you|we|they)\b)"
        r" ^\W*you_(?:shall|must)_not",
    ),
    "hi": _HINDI,
    "as": NegationMarkers(
        explicit=r"""নাই নহ(?:য়|ল|ব|'ল|'ব|ৈ)\w* নাছিল\w* নকৰ(?!াকৈ)\w+ নো(?:পো|ৱা|হো)\w+
            না(?:পা|থা|লা|যা|জা|খা|চা|হি|হে)\w+ নি(?:দি[য়বল]|বিচা)\w* নে(?:দে|পা|যা|লা|থা)\w+ নু[বশ]\w+
            ন(?:জনা|থকা|লয়|লব|গল|পৰ)\w*""",
        privative="অবিহনে বিনা",
        implicit=r"নকৰাকৈ নহও\w+",
        idioms="যি_(?:কি_)?নহওক",
        prohibitive=r"ন\w+িবা?",
    ),
    "bn": NegationMarkers(
        explicit=r"""না নেই নাই নয় নন নই নও নহে নি \w+(?:য়|েন|ও|নন)নি
            (?:কর|পার|বল|দেখ|জান|শুন|শোন|আস|ভাব|রাখ|বুঝ|থাক|ঘট|পড়)[িে]?নি (?:হ|যা|পা|চা|খা|দি|দে|নি)[ইন]নি
            (?:কর|পার|জান|চাই|হবে|যাবে|দিও|পাচ্ছ|করবে|পারছ)(?:ি|ো|ে|েন)?না""",
        privative="ছাড়াই বিনা অক্ষম",
        implicit=r"ছাড়া অসম্ভব ব্যর্থ অস্বীকার অভাব\w* নিষেধ বারণ \w+হীন পাছে অজানা অযোগ্য \w{2,}[েি]নি",
        licensing="শুধু কেবল নাকি নাহলে নইলে নয়তো",
        exceptions="তিনি যিনি ইনি চিনি",
        idioms=r"""তাই_না কি_না না_হলে (\w+)_না_\1 যতক্ষণ(?:_\w+){0,8}?_না শুধু(?:_\w+){1,5}?_নয় কেন_না (?<=[আস]ট_)নয়
            নয়_(?:টা\w*|জন|দিন|বছর|মাস|হাজার)""",
        prohibitive=r"\w+(?:ো|বেন|িস|ও)_না",
    ),
    "brx": NegationMarkers(explicit="नङा गैया गैला \\w{2,}(?:आखै|याखै|ाखै)", implicit="\\w{2,}(?:आ|या|ा) दा\\w+"),
    "doi": NegationMarkers(explicit="नेईं नेई नेंई नईं नां ना मत", privative="बगैर बिना बिजन", prohibitive="मत"),
    "gu": NegationMarkers(
        explicit="નથી ન ના નહ[ીિ]ં? નહો?ત[ાીુો]ં?",
        privative=r"વિના\w* વગર\w* અસમર્થ",
        implicit=r"અશક્ય નિષ્ફળ ઇનકાર અભાવ બિન\w+",
        licensing="માત્ર ફક્ત સિવાય નહીંતર",
        idioms=r"કે_નહીં નહીં_તો (\w+)_ન_\1 (?<=[^.,]_)ના(?!_(?:પાડ|કર|હો|થ|આપ)|\W*$) \S+ના",
        prohibitive=r"\w+શો_નહીં",
    ),
    "kn": NegationMarkers(
        explicit=r"\w*ಲ್ಲ(?:ವೆಂದು|ವಾದ\w*|ದಿದ್ದ\w+)? \w*ಬಾರದು \w*ಬೇಡಿ? \w+ಲಾ(?:ರದು|ರೆ|ರರು|ಗದು) \w+ದಿದ್ದ(?:ರೆ|ರೂ|ಲ್ಲಿ)",
        privative=r"\w*[ಇಿ]ಲ್ಲದೆ",
        implicit=r"\w*[ಇಿ]ಲ್ಲ\w+ \w+ಲ್ಲದ \w+ದಂತೆ \w+ದಿರ\w+ \w+(?:ಿಸದ|ಾಗದ|ಿಸದೆ|ಾಡದೆ) ಅಸಾಧ್ಯ\w* ವಿಫಲ\w*",
        licensing=r"ಮಾತ್ರ ಕೇವಲ ಇಲ್ಲವೇ \w*ಲ್ಲವೇ ಅಲ್ಲದೆ",
        exceptions=r"ಎಲ್ಲ \w+ೆಲ್ಲ ಬಲ್ಲ \w+ಬಲ್ಲ ಬೆಲ್ಲ",
        idioms="ಮಾತ್ರವಲ್ಲ(?:ದೆ)?",
        prohibitive=r"\w*ಬೇಡಿ?",
    ),
    "kok": NegationMarkers(
        explicit=r"ना नात नाशिल्ल\w+ न्ह[यू] न्हय नाका\w* \w+(?:[चं]ना|नात|नाका)",
        privative=r"\w*(?:बगर|शिवाय) \w+नासतना",
        prohibitive=r"\w*नाका\w*",
    ),
    "ks": NegationMarkers(
        explicit=r"ن[ہه][\u064b-\u065f]* (?:چھ|چُھ|چِھ|اوس|ٲس)[\u064b-\u065f]*ن[ہه][\u064b-\u065f]* नॅ नु न",
        privative=r"بغ[\u064b-\u065f]*[یٲ]ر ورٲے",
        implicit=r"\w+ن[ہه][\u064b-\u065f]+",
    ),
    "mai": NegationMarkers(explicit="नह[िी]ं? नञि नइ नै ने न जुनि", privative="बिना बिनु असमर्थ", prohibitive="जुनि"),
    "ml": NegationMarkers(
        explicit=r"""(?:\w*[ിഇ]|അ|\w+[തയമവന]|\w+ള)ല്ല(?:ല്ലോ|െന്ന\w*|െങ്കി\w+|ായിരുന്നു|താനും|േ|ാ)?
            \w*രുത(?:്|േ|െന്ന\w*) വേണ്ടാ? \w+േണ്ടാ \w+ണ്ടാ വയ്യ \w+കൂടാ""",
        privative=r"\w*ല്ലാതെ",
        implicit=r"""\w+ാതെ(?:യും)? \w{2,}ാത്ത\w* \w+ാതി(?:രി|രു)\w+ \w+ായ്ക\w* \w+ാഞ്ഞ\w* \w+ണ്ട \w+ല്ല(?:യോ|ോ)
            അസാധ്യ\w* പരാജയ\w*""",
        licensing=r"മാത്ര\w+ ഒഴികെ",
        exceptions="കൂടാതെ അതല്ലെങ്കിൽ കലാവിരുത് നല്ല വല്ല ജില്ല വില്ല അല്ലെങ്കിൽ കരുത്",
        idioms=r"മാത്രമല്ല അല്ലേ(?=\W*$)",
        prohibitive=r"\w*രുത[്േ] \w*േണ്ടാ?",
    ),
    "mni": NegationMarkers(
        explicit=r"""\w{2,}(?:খিদে|ত্তে|দ্রে|ত্রে|্লোই|গনু) (?:ওই|ঙম|খঙ|য়া|পাম|তৌ|ফং)(?:দে|রোই) নত্তে লৈতে ꯅꯠꯇꯦ
            \w{2,}(?:ꯗꯦ|ꯇꯦ|ꯔꯣꯏ|ꯂꯣꯏ|ꯒꯅꯨ)""",
        implicit=r"\w{2,}(?:দে|রোই|তে|দ্রি|ত্রি|দব\w*|তব\w*|দ্রব\w*|দনা|ꯗꯕ\w*|ꯇꯕ\w*)",
        prohibitive=r"\w+(?:গনু|ꯒꯅꯨ)",
    ),
    "mr": NegationMarkers(
        explicit=r"नाही\w{0,2} नाहि नस[तलणूेा]\w* नव्ह\w+ नक[ाो]स?त? नये\w? न",
        privative=r"\w*शिवाय \w*विना असमर्थ",
        implicit=r"अशक्य अयशस्वी नकार अभाव\w*",
        licensing="फक्त केवळ नाहीतर",
        exceptions="शिवाय याशिवाय त्याशिवाय",
        idioms="की_नाही नाही_तर (?<=,_)नाही_का",
        prohibitive="नक[ाो]स? नये",
    ),
    "ne": NegationMarkers(
        explicit=r"""छैन\w* होइन\w* \w+(?:दैन|एन|(?:सक|गर|पर|भन|देख|रह)ेन)(?:न्|ौं?|ँ)? \w+ेनन् \w+दिनँ? हुन्न\w* नाइँ न
            न(?:ग[रर्]|भ[एईय]|हु[नँ]|दि[नए]|जा[नऊ]|आ[उए]|खा[नए]|लि[नए]|रा?ख|सक|पा[उए]|बिर्स|ला[गए])\w*""",
        privative=r"\w*बिना \w*विना असमर्थ",
        implicit=r"\w+ेन \w+िनन् न(?:[गभहदजखलसपबच])\w*(?:ने|ेको|ेका|ी|ई|्न|नु) असम्भव असफल अस्वीकार अभाव",
        exceptions=r"नगर नगर[कमप]\w+ ट्रेन स्पेन युक्रेन लेन चेन पेन सेन देन लेनदेन",
        prohibitive=r"न\w+(?:नुहोस्|नु|ऊ)",
    ),
    "or": NegationMarkers(
        explicit=r"\w*ନା(?:ହିଁ|ହାନ୍ତି|ହୁଁ|ହଁ) ନୁହ\w+ ନୁହେଁ \w*ନଥ[ିା]\w+ ନ ନା ନକର\w+ \w{2,}[ବୁନ]ନି",
        privative="ବିନା ଅସମର୍ଥ",
        implicit=r"\w+ନ(?:ପାର|ଥ|ାହ)\w+ ନ(?:ହେ|ହୋ|ଦେ|ପା|ଯା)\w+ ଅସମ୍ଭବ ବିଫଳ ଅଭାବ",
        prohibitive=r"\w+ନ୍ତୁ_ନାହିଁ",
    ),
    "pa": NegationMarkers(
        explicit="ਨਹੀਂ? ਨਾ ਨਾਂਹ ਮਤ نہیں نئیں نہ نا",
        privative="ਬਿਨਾਂ? ਬਗ਼?ੈਰ ਅਸਮਰੱਥ بغیر",
        implicit=r"ਅਸੰਭਵ ਅਸਫਲ ਇਨਕਾਰ ਗ਼?ੈਰ\w*",
        licensing="ਸਿਰਫ਼? ਕੇਵਲ",
        idioms=r"ਨਾ_(?:ਸਿਰਫ਼?|ਕੇਵਲ) (\w+)_ਨਾ_\1 ਹੈ_ਨਾ(?=\W*$) ਜਾਂ_ਨਹੀਂ ਨਹੀਂ_ਤਾਂ",
        prohibitive=r"ਮਤ ਨਾ_\w+ੋ",
    ),
    "sa": NegationMarkers(
        explicit=r"न मा नहि नैव नास्ति नासीत् नासन् नापि \w+नास्ति",
        privative=r"विना असमर्थ\w*",
        implicit=r"ना[भगवसकप]\w+ अभाव\w* \w+रहित\w* अस(?:म्भव|फल)\w*",
        idioms="न_केवलं न_केवलम्",
        prohibitive="मा",
    ),
    "sat": NegationMarkers(
        explicit=r"ᱵᱟᱝ\w* ᱵᱟᱭ ᱵᱟᱢ ᱵᱟᱹᱧ ᱵᱟᱠᱚ ᱵᱟᱵᱚᱱ ᱵᱟᱞᱮ ᱵᱟᱹ?ᱱᱩᱜ\w* ᱟᱞᱚ(?:ᱢ|ᱯᱮ)?",
        privative="ᱵᱮᱜᱚᱨ",
        idioms="ᱟᱨ_?ᱵᱟᱝ ᱵᱟᱝ_?ᱠᱷᱟᱱ ᱵᱟᱝ_?ᱢᱟ",
        prohibitive=r"ᱟᱞᱚ\w*",
    ),
    "sd": NegationMarkers(
        explicit=r"ن[ہه] نٿ\w+ ناه\w+ ڪون[ہه] ڪان[ہه] ڪونه\w+ न नथ\w+ नाहे कोन",
        privative="بغير سواءِ?",
        idioms="ن[ہه]_(?:صرف|رڳو) ن[ہه]_ت[ہه]",
    ),
    "su": NegationMarkers(
        explicit="teu henteu hanteu moal ulah tong entong teuacan",
        privative="tanpa",
        implicit="gagal mustahil lain sanés sanes can tacan acan",
        licensing="ngan ukur iwal",
        idioms="(?:teu|henteu|sanés)_(?:ngan|ukur)",
        prohibitive="ulah tong entong",
    ),
    "ta": NegationMarkers(
        explicit=r"""\w*[இி]ல்லை\w{0,6} (?:அ|\w+[மயதவனலளர])ல்ல \w*வேண்டாம்? \w+ாது \w+ாதே(?:யுங்கள்)?
            \w+ாதீ(?:ர்|ர்கள்|ங்க) \w*மாட்ட(?:ேன்|ோம்|ா[ன்ளரதய]\w*|ீர்\w*) \w+ாதிரு\w+ இல்ல இல்லாவிட்ட\w+""",
        privative=r"\w*[இி]ல்லாமல் இன்றி",
        implicit=r"\w+ின்றி \w+ாத(?:படி\w*|தால்|வ\w+|ே|ு)? \w+ாம[ற்ல]\w+ \w+ாவிட்ட\w+ \w+ல்லவ[ாோ] மறு[தக]்\w+",
        licensing=r"மட்டும்\w* தவிர",
        exceptions="நல்ல வல்ல மாத மாது காது பாத சாத ஏதாது சொல்ல செல்ல",
        idioms=r"மட்டு(?:மல்ல|மல்லாது|மில்லை|மல்லாமல்|மின்றி) இல்லையா(?=\W*$) இல்லையென்றால் இல்லையெனில்",
        prohibitive=r"\w*வேண்டாம் \w+ாதே \w+ாதீ\w+",
    ),
    "te": NegationMarkers(
        explicit=r"""\w*లే(?:దు|డు|రు|వు|ను|దని|దనే|దన్న\w*) \w*[వొ]ద్ద(?:ు|ని) \w*కూడద\w+ కా(?:దు|దని|డు|వు|ను)
            \w+[యవచడపళో]కండి \w+[యగడచవళపక]ద(?:ు|ని) \w+ించ(?:రు|ను|డు|వు|కు) ఉండ(?:రు|వు|డు|ను) (?:రా|పో)దు
            \w*(?:చేయ|చెయ్య)(?:ను|రు|డు|కు|వు) \w+కపో\w+""",
        privative="లేకుండా",
        implicit=r"""\w+కుండా \w*లేని\w* \w*లేము \w{2,}[యడచవగపళ](?:రు|వు|ను|డు|ము|కు|క) \w+(?:ించ|చేయ|డ)ని కాక \w*కాదా
            \w+లేదా అసాధ్య\w* విఫల\w*""",
        licensing=r"మాత్రమే తప్ప లేదా లేక కదా కాని \w+[క-హ](?:దు|రు|డు)",
        exceptions="తప్పకుండా ప్లేని ప్లేను వెతకండి పదకండి యెరూషలేము",
        idioms="మాత్రమే_కా(?:దు|కుండా) లేకపోతే అంతే_?కా(?:దు|కుండా) తప్పదు",
        prohibitive=r"\w*[వొ]ద్దు \w+కండి",
    ),
    "ur": NegationMarkers(
        explicit="نہیں نہ مت",
        privative="بغیر قاصر",
        implicit=r"نا ناممکن ناکام\w* انکار غیر\w* منع ممنوع",
        licensing=r"صرف سوا علاوہ ورنہ نا\w{3,} بے\w* لا\w{3,}",
        idioms=r"نہ_صرف (\w+)_نہ_\1 (?:ہے|ہیں|ہو)_نا(?=\W*$) یا_نہیں نہیں_تو کیوں_نہ جب_تک(?:_\w+){0,12}?_(?:نہ|نہیں)",
        prohibitive="مت",
    ),
}
