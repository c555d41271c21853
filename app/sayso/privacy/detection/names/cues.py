"""Words that suggest that a name comes just before or after them. All are in lower case."""

import re

from sayso.privacy.detection.cue_words import word_set

TITLES = word_set("""mr mrs ms mx miss dr prof professor sir dame madam herr frau monsieur madame
    mme mlle senor senora sr sra signor signora""")
# After one of these, any word that is not ordinary is a name, even if it is not listed.
PERSON_NEXT = word_set("""dear attn sincerely regards wife husband partner spouse son daughter
    mother father mom mum dad brother sister uncle aunt cousin grandma grandpa friend colleague
    coworker boss neighbor neighbour fiance fiancee girlfriend boyfriend roommate patient
    passenger""")
# After one of these, a word is a name if the lexicon allows it.
MAYBE_NEXT = word_set("""hi hello hey thanks cheers bye ask asked tell told call called email text
    message ping pay paid owe invite remind meet met contact cc thank named said says signed with
    customer client guest user manager i'm am""")
MAYBE_BEFORE = word_set("""said says wrote writes asked asks told replied called wants thinks
    believes sent phoned emailed signed agreed lives lived works worked""")
PREPOSITIONS = word_set("to for from with and or is")
# Lower-case words that may stand inside a name.
PARTICLES = word_set(
    "de del della di da do dos das du la le van von der den ter bin bint ibn al el"
)
# What follows one of these is a thing or a place.
NOT_NEXT = word_set("the a an my your our these those some any in near san santa saint st lake new")
FIRMS = word_set("""inc llc ltd gmbh plc corp co company group bank street st road rd avenue ave
    lane university college school hospital hotel airport store shop team""")

INTRODUCTION = re.compile(
    r"""(?: \b(?: my|his|her|their|your|whose|first|last|full|given|family|middle|maiden|[a-z]+'s )
            \ (?:sur)?name (?:\ is|\ was|'s|\?|:)?
      | \bsurname(?:\ is)? | \bname's | \b(?:under|in|by)\ the\ name(?:\ of)? | \bgoes\ by
      | \bcalls?\ me | \bich\ hei(?:ß|ss)e | \bmein\ name\ ist | \bm'appelle | \bme\ llamo
      | \bmi\ chiamo | \bmi\ nombre\ es | \bmeu\ nome\ é | зовут | اسمي ) \s{1,2}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
INTRODUCING = word_set(
    """name surname call calls goes heisse heiße appelle m'appelle llamo chiamo nombre nome
    зовут اسمي"""
)
"""Every match of `INTRODUCTION` contains one of these words, so they serve as a quick filter."""

FAMILY_FORM = re.compile(
    r"""...(?: sson|dottir|ova|[eo]vich|[eo]vic|[eo]vna|ski|ska|sky|enko|escu|poulos|oglu|yan|inen
        |berg|strom|qvist|mann|shvili|dze|ov|ev|eva|sen )\Z | \A(?:mc|o'|[ae]l-)...""",
    re.VERBOSE,
)
