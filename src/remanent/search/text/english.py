"""English word lists. Other languages have none, and rely on stemming and IDF weighting."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words("""
    a about above after again all also am an and any are as at be because been before being between both but by can
    could did do does doing done down during each few for from had has have having he her here hers herself him himself
    his how i if in into is it its itself just may me might more most much many must my myself of off on once only or
    other our ours ourselves out over own please really same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up us very was we were what when where
    which while who whom whose why will with would you your yours yourself
    no nor not s t d ll m re ve don doesn didn isn aren wasn weren haven hasn hadn couldn wouldn shouldn
""")

ACKNOWLEDGEMENTS = _words("""
    ok okay k yes yeah yep yup nope sure thanks thank thx ty great good nice cool fine perfect right correct go ahead
    continue proceed keep going carry next try retry stop wait hi hello hey bye lgtm looks sounds let now please one
    got works worked makes sense awesome excellent alright agreed hmm
""")

NEGATIONS = _words("no not nor never none nothing neither cannot t without avoid unless except non un")

# Forms that a suffix stemmer cannot handle: each verb or noun, then its irregular forms.
_INFLECTIONS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven,
    eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes,
    grow grew grown, hear heard, hide hid hidden, hold held, keep kept, know knew known, lead led, learn learnt,
    lend lent, lose lost, make made, man men, mean meant, meet met, mouse mice, pay paid, ride rode ridden, run ran,
    say said, see saw seen, sell sold, send sent, show shown, sing sang sung, sit sat, sleep slept,
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum, take took taken,
    teach taught, tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, woman women, write wrote written
"""
IRREGULAR = {form: base for base, *forms in map(str.split, _INFLECTIONS.split(",")) for form in forms}

MONTHS: tuple[str, ...] = ("january", "february", "march", "april", "may", "june")
MONTHS += ("july", "august", "september", "october", "november", "december")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
