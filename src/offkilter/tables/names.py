"""What a column's name, or the look of its text, suggests."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple


def _words(pattern: str, anywhere: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[\W_])({pattern})|{anywhere}", re.IGNORECASE)


ID = _words(r"(id|uuid|serial|key|s/n)([\W_]*(no|number))?\W*$", "シリアル")
COUNTER = _words(
    r"(no|nr|num|number|index|row|seq|run|sample|lot|batch|order)\W*$",
    "^unnamed|#|番号|連番|ロット|编号|序号|批号|번호",
)
# The whole name: "batch size" is a measurement.
LOT = re.compile(
    r"(lot|batch|ロット|批次|批号|로트)[\W_]*(no|nr|num|number|id|code|番号|번호)?\W*$", re.I
)
TIME = _words(r"(time|timestamp|date|datetime|epoch|ts)($|[\W_])", "日時|日付|時刻|时间|日期")
# With nothing but a unit beside it. "Cycle time" is a measurement.
ONLY_TIME = re.compile(r"(t|time|timestamp|date|datetime|日時|日付|時刻)\s*([(\[_].{1,5})?$", re.I)

STAMP = _words(
    r"(stamp|unix|utc|created|updated|modified|start(ed)?|begin|end(ed)?|finish(ed)?|arrival"
    r"|departure|clock[\W_]*(in|out)|when|at$|uhrzeit)($|[\W_])",
    "時刻|時分|日時|开始|结束|開始|終了|시각",
)
DURATION = _words(
    r"(duration|elapsed|cycle|takt|lap|lead|wait(ing)?|delay|latency|response|dwell|hold|idle|cpu"
    r"|(run|up|down)[\W_]*time|taken|spent|length|dauer|dur[ée]e|duraci[oó]n)($|[\W_]|time)",
    "所要|経過|タクト|サイクル|时长|耗时|소요",
)
# A quantity, a unit, or a word that makes one of a noun, as in "cost per item".
MEASURE = _words(
    r"(price|cost|amount|total|sum|sales|revenue|fee|fare|salary|income|balance|value|yen|jpy|krw"
    r"|cents?|usd|eur|count|qty|quantity|volume|weight|mass|size|length|width|height|depth|diameter"
    r"|distance|area|year|age|speed|rpm|temp|temperature|pressure|freq|frequency|[kmg]?hz|bytes"
    r"|energy|power|k?wh|meter|odometer|reading|population|set[\W_]*point|target|limit|adc|dac"
    r"|[uµμnmck]m|microns?|[mk]g|k?pa|reynolds|preis|betrag|menge|per|of|by)($|[\W_])",
    r"^(n|num|max|min|mean|avg)[\W_]|価|金額|円|数|量|价|金额|가격|금액|수량",
)

# Things that come again, and are seldom the name of a reading.
_THINGS = (
    "machine|shop|store|branch|site|plant|warehouse|station|line|customer|client|supplier|vendor"
    "|provider|operator|employee|account|merchant|item|product|article|part|recipe|region"
    "|department|dept|maschine|filiale|kunden?|artikel|lieferant(en)?|tienda|cliente|producto"
    "|produit|magasin"
)
_THINGS_CJK = (
    "号機|設備|装置|店舗|顧客|得意先|商品|製品|部品|品目|设备|机台|门店|客户|产品"
    "|설비|호기|매장|고객|상품|제품"
)
# Alone, these may name a reading: "pump" is a speed, and "pump no" is a pump.
_EQUIPMENT = (
    "pump|tank|press|oven|sensor|device|tool|mou?ld|die|cavity|unit|meter|vehicle|model|material"
    "|stock|room|route|zone|location|user|member|patient|hospital|card"
)
_EVENTS = (
    "order|invoice|inv|receipt|transaction|txn|ticket|tracking|shipment|waybill|booking|voucher"
    "|serial|po|document|doc|auftrags?|rechnungs?|belegs?|bestell|pedido|factura|facture|commande"
)
_EVENTS_CJK = "注文|受注|発注|伝票|請求書?|追跡|订单|发票|运单|주문|송장"
_MARK = r"(id|no|nr|num|number|nummer|#|番号|编号|号|번호)"
_CODE_MARK = rf"({_MARK}|code|cd|key|コード|代码|编码|코드)"


def _ending(words: str, cjk: str, mark: str = "") -> re.Pattern[str]:
    return re.compile(rf"((^|[\W_])({words})|{cjk})[\W_]*{mark}\W*$", re.IGNORECASE)


class Hint(NamedTuple):
    """What a name says of a column that may hold codes."""

    of: Literal["thing", "event"] | None = None  # a thing's code comes again; an event's does not
    says_code: bool = False


_HINTS = (
    (_ending(_EVENTS, _EVENTS_CJK, _MARK), Hint("event", True)),
    (_ending(f"{_THINGS}|{_EQUIPMENT}", _THINGS_CJK, _CODE_MARK), Hint("thing", True)),
    (
        _ending(
            "sku|ean|upc|gtin|isbn|plu|barcode|zip|postal|postcode|plz|(tele)?phone|tel|fax",
            "品番|型番|郵便|電話|邮编|电话|우편|전화",
            f"{_CODE_MARK}?",
        ),
        Hint("thing", True),
    ),
    (ID, Hint(None, True)),
)
_HINTS_UNLESS_MEASURED = (
    (_ending("code", "コード|代码|编码|코드"), Hint(None, True)),
    (_ending(_EVENTS, _EVENTS_CJK), Hint("event")),
    (_ending(_THINGS, _THINGS_CJK), Hint("thing")),
)
# New ones keep coming.
PERSON = _words(r"(customer|client|user|account|patient|member|visitor)", "顧客|得意先|客户|고객")

DIGIT = re.compile(r"\d")
NUMBER_START = re.compile(r"[-+.]*\d")
CODE_TEXT = re.compile(r"0\d|\d{16,}$")  # 007 is a name, not seven
TIME_TEXT = re.compile(
    r"(?i)^(\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d{2}"
    r"|\d{1,2}[- ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d{2,4}"
    r"|(19|20)\d\d[-/](0\d|1[0-2])|(19|20)\d\d[- ]?(w\d\d?|q[1-4])"
    r"|\d{1,2}:\d{2})($|[\sT:日])"
)


def spaced(name: str) -> str:
    """With the words of camelCase set apart."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip()


@lru_cache(maxsize=16)
def hint(label: str) -> Hint:
    hints = _HINTS if MEASURE.search(label) else _HINTS + _HINTS_UNLESS_MEASURED
    return next((found for pattern, found in hints if pattern.search(label)), Hint())
