"""What a column can mean, and the headers that say so."""

import re
import unicodedata
from functools import lru_cache

from linkwright.spec.types import Kind, Role

# In the order that fields take: parts before the wholes that repeat them, and fine places before coarse ones.
MEANINGS: dict[str, tuple[Kind, Role]] = {
    "given_name": ("given_name", "person"),
    "middle_name": ("middle_name", "person"),
    "surname": ("surname", "family"),
    "second_surname": ("surname", "family"),
    "other_given_name": ("given_name", "person"),
    "other_surname": ("surname", "person"),
    "full_name": ("full_name", "person"),
    "name": ("text", "person"),
    "sex": ("sex", "person"),
    "title": ("category", "person"),
    "birth_date": ("date", "person"),
    "birth_year": ("year", "person"),
    "birth_month": ("category", "person"),
    "birth_day": ("category", "person"),
    "age": ("number", "person"),
    "death_date": ("date", "person"),
    "birth_place": ("text", "person"),
    "identifier": ("code", "person"),
    "email": ("email", "person"),
    "relative_given_name": ("given_name", "family"),
    "relative_surname": ("surname", "family"),
    "relative_name": ("full_name", "family"),
    "date": ("date", "person"),
    "event_date": ("event_date", "person"),
    "year": ("year", "person"),
    "month": ("category", "person"),
    "day": ("category", "person"),
    "amount": ("amount", "person"),
    "number": ("number", "person"),
    "code": ("code", "person"),
    "occupation": ("text", "person"),
    "text": ("text", "person"),
    "category": ("category", "person"),
    "household": ("code", "place"),
    "phone": ("phone", "place"),
    "unit": ("code", "place"),
    "house_number": ("code", "place"),
    "street": ("address", "place"),
    "address": ("address", "place"),
    "address_2": ("address", "place"),
    "postcode": ("postcode", "place"),
    "city": ("text", "place"),
    "district": ("text", "place"),
    "region": ("text", "place"),
    "country": ("text", "place"),
}

_BIRTH = "(?:birth|born|dob|naiss|nacim|nascim|nascita|geb|fodsel|urodz|рожд|出生)"
_GIVEN = (
    "first.?n(?:ame|m)|^given|givenname|namegiven|forename|christianname|^fname|^first$|namefirst|prenom|vorname|voorna|fornavn|fornamn|"
    "primernombre|nombredepila|primeironome|^imie$|^имя$|^名$"
)
_SURNAME = (
    "surname|last.?n(?:ame|m)|familyname|^[ls]name|^last$|^family$|namelast|nomdefamille|nomfamille|nachname|"
    "familienname|achternaam|apellido|cognome|sobrenome|apelido|efternavn|etternavn|efternamn|nazwisko|фамилия|^姓$"
)
_NAME = "name|^nom$|^nome$|^nombres?$|^naam$|^navn$|^namn$|^名前$"
_RELATIVE = "(?:mother|father|parent|spouse|husband|wife|guardian|nextofkin)"
_PLACE = "(?:place|city|town|country|state|county|parish|lieu|pays|lugar|luogo|ort$|plaats|land$)"
_YEAR, _MONTH = "(?:year|yr|yy|annee|ano$|^ano|anno|jahr|jaar|год)", "(?:month|mon$|mth|mm$|mois|mes$|^mes|monat|maand)"
_DAY = "(?:day|dd$|dy$|jour|^dia|dia$|giorno|tag$|dag$)"
_NUMBER = "(?:number|num|nbr|no|nr|id)"

# The first pattern that is found in a header's key wins, so the narrower ones come first.
_HEADERS = (
    ("email", "email|courriel|correo|^mail$"),
    ("relative_given_name", f"(?=.*{_RELATIVE}).*(?:{_GIVEN})"),
    ("relative_surname", f"(?=.*{_RELATIVE}).*(?:{_SURNAME}|maiden)"),
    ("relative_name", f"{_RELATIVE}s?(?:name)?$"),
    ("other_surname", f"maiden|geburtsname|nomdenaissance|jeunefille|(?:birth|prev|former|alias).*(?:{_SURNAME})"),
    ("other_given_name", "nickname|preferredname|knownas"),
    (
        "full_name",
        f"fullname|nomcomplet|nombrecompleto|nomecompleto|^фио$|^姓名$|^氏名$|(?:first|given).*(?:{_SURNAME})",
    ),
    ("middle_name", "middle|^mname|^mi$|^midinit|secondname|secondgiven|othernames|segundonombre|отчество"),
    ("second_surname", "segundoapellido|apellido2|apellidomaterno|secondsurname"),
    ("given_name", _GIVEN),
    ("surname", _SURNAME),
    ("birth_place", f"(?=.*{_BIRTH}).*{_PLACE}|^[pc]ob$|^bpl$"),
    ("birth_year", f"(?=.*{_BIRTH}).*{_YEAR}|^yob$|^byear$|^byr$|^by$|^doby$"),
    ("birth_month", f"(?=.*{_BIRTH}).*{_MONTH}|^mob$|^bmonth$|^bm$|^dobm$"),
    ("birth_day", f"(?=.*{_BIRTH}).*{_DAY}|^bday$|^bd$|^dobd$"),
    ("birth_date", f"{_BIRTH}(?!weight|wt|order)|^bdate$|^ddn$|^fechanac|生年月日"),
    ("death_date", "death.*date|date.*death|^dod$|^died$|deces|sterbedatum|defuncion"),
    ("sex", "^sex|sex$|gender|geschlecht|geslacht|^genero$|^sesso$|^kjonn$|^plec$|^пол$|^性[别別]$"),
    ("title", "^salutation$|^honorific$|^anrede$|^civilite$|^(?:name)?suffix$"),
    ("age", "^age(?:$|at|in|y|[0-9])|^alter$|^edad$|^eta$|^idade$|^leeftijd$"),
    ("phone", "phone|^tel(?:$|e[fp]|n)|mobile|^cell$|^fax|^handy$|телефон|电话|手机|電話"),
    ("postcode", "post(?:al)?co?de?|^zip|zip$|zipcode|^plz$|postleitzahl|cod(?:e|igo)postal|^postal$|^p?cp$|^pcode$"),
    ("postcode", "^cep$|^cap$|^pc$|postn(?:r|ummer)|eircode|pincode|индекс|邮编|邮政编码|郵便番号"),
    ("household", f"^(?:household|hh|dwelling|family){_NUMBER}$|^uprn$"),
    ("house_number", f"(?:house|hse|street|civic|building|door|haus|huis)(?:{_NUMBER}|nummer)$|numerocivi"),
    ("unit", f"^(?:unit|apt|apartment|flat|suite){_NUMBER}?$"),
    ("address_2", "addr(?:ess)?(?:line)?[2-4]$"),
    ("city", "city$(?<!ethnicity)(?<!capacity)|^city|town|suburb|locality|^ville$|municip|ciudad|^citta$|cidade"),
    ("city", "^(?:wohn)?ort$|^stadt$|plaats$|^commune$|^comune$|localidad|^village$|^город$"),
    ("district", "county|district|^parish$|^borough$|^kreis$|^departement$"),
    ("region", "^state(?:$|code|name|abb)|addr(?:ess)?state|provin|^prov$|^region|bundesland|^canton$"),
    ("country", "country|^pays$|^pais$|^land$"),
    ("address", "addr|adres|direccion|domicilio|indirizzo|endereco|anschrift|адрес|地址|住所"),
    ("street", "street|^road$|^rue$|strasse|^straat|^calle$|^via$|^rua$|улица"),
    ("identifier", f"ssn|socsec|socialsec|nhs|health(?:card)?{_NUMBER}|medicare|passport|national{_NUMBER}|insurance"),
    (
        "identifier",
        f"^(?:sin|nino|bsn|dni|nif|cpf|cpr|nir|pesel|mrn|phn|hcn|chi|tin){_NUMBER}?$|tax{_NUMBER}|licen[cs]e",
    ),
    ("identifier", "codicefiscale|personnummer"),
    ("occupation", "occupation|profession|^job|^beruf$|^trade$"),
    ("amount", "amount|^amt|price|salary|income|balance|^total$|^cost$|montant|betrag|importe"),
    ("text", "(?:company|business|org|organi[sz]ation|firm|product|school|hospital|employer|file|user)name"),
    ("name", _NAME),
    ("event_date", "date|datum|fecha|timestamp|дата"),
    ("year", _YEAR),
    ("month", _MONTH),
    ("day", _DAY),
)
_SOME_ID = re.compile("^id|id$|^(?:key|pk|ref|no|nr|serial|seq)$|(?:case|ref|serial|entry|seq)(?:no|nr|num|number)$")
_ABOUT = re.compile("(?:type|flag|status|source|verified|valid|quality|indicator)$")  # as in "address_type"
_SILENT = re.compile("(?:c|col|column|v|var|x|f|field|unnamed|attr)?[0-9]*|[a-z]")


def key(header: str) -> str:
    """A header's letters and digits, without case or accents."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", header.casefold()) if letter.isalnum())


def is_silent(header: str) -> bool:
    """Whether a header, such as "c3" or "V12", only gives the column's position."""
    return bool(_SILENT.fullmatch(key(header)))


def is_id_like(header: str) -> bool:
    return bool(_SOME_ID.search(key(header)))


@lru_cache(maxsize=4096)
def header_meaning(header: str) -> str | None:
    text = key(header)
    if _ABOUT.search(text):
        return None
    return next((meaning for meaning, pattern in _HEADERS if re.search(pattern, text)), None)


def date_subject(header: str) -> str:
    """What is left of a header without its word for year, month or day: the parts of one date share it."""
    text = key(header)
    return "birth" if re.search(_BIRTH, text) else re.sub(f"{_YEAR}|{_MONTH}|{_DAY}", "", text)
