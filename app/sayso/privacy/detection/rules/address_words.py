"""Word lists for finding street addresses. All are in lower case."""

from sayso.privacy.detection.cue_words import word_set

# As in "12 Mill Lane". Each word has a weight: "drive" or "court" may also be a product.
AFTER_NAME = {
    **dict.fromkeys(word_set("avenue ave boulevard blvd lane ln rd parkway pkwy mews turnpike"), 3),
    **dict.fromkeys(word_set("street st str road highway hwy crescent terrace plaza broadway"), 2),
    **dict.fromkeys(
        word_set("""drive dr way court ct place pl close square sq circle cir trail grove gardens
        row walk hill park green loop alley quay wharf parade rise view heights ridge creek crossing
        pike esplanade gate vale meadow meadows bend cove path"""),
        1,
    ),
}
# "31 rue de Rivoli", "Calle Mayor 5"
BEFORE_NAME = {
    **dict.fromkeys(
        word_set("""rue rua rúa calle avenida avda carrer carrera paseo viale piazza piazzale vicolo
        travessa estrada praça alameda ul ulica aleja strada jalan chemin impasse allée quai trg
        avenue boulevard λεωφόρος οδός ул улица"""),
        2,
    ),
    **dict.fromkeys(word_set("via corso largo plaza place route camino av bd"), 0),
}
# "Hauptstraße 5", "Berliner Str. 74", "Rákóczi út 13"
ENDINGS = word_set("""straße strasse gasse weg platz allee damm ufer straat laan gracht plein kade
    gatan gata vägen veien vegen vej gade katu kuja ntie vegur braut stræti""")
BEFORE_NUMBER = word_set("str u út útja utca tér tee ulice cesta gate plass caddesi sokak")

UNITS = word_set("apt apartment suite ste unit flat floor fl room building bldg")
# Lower-case words that may stand inside a capitalised name.
PARTICLES = word_set(
    "de del della delle dei di da do dos das du des la le les van von der den am upon"
)

# Grammar, chat verbs, units and labels, which are never the name of a street or a town.
NOT_NAMES = word_set("""
    a an the and or but nor so if as at by for from in into of off on onto out over per to with
    without than then that this these those there here is are was were be been am has have had
    does did can could will would should must not no yes i i'm i'd i'll me my we us our you
    your he his she her it its it's they them their who what when where which why how also too
    only just more less each every all any some other same instead again because after before
    please pls thanks thank thx ok okay asap now today tomorrow tonight next last
    add apply ask buy call cancel change charge check checkout confirm contact deliver email find
    get give leave let list make meet pay phone put remove send set ship show tell text update use
    using want need fax tel mobile attn address
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december
    x inch inches cm mm km ft feet oz ounce ounces lb lbs pound pounds kg ml gb tb mb usb ssd pack
    packs piece pieces pcs pair pairs count percent dollar dollars cents usd eur gbp euros second
    seconds minute minutes min hour hours day days week weeks month months year years mile miles
    hard flash disk thumb wheel speed size item items order orders invoice id sku model version page
    step chapter total price quantity qty rating stock number line""")
