"""Everyday words that settle what a table's structure leaves in doubt."""

import re

# The patterns serve polars too, so they keep to what both it and `re` understand.
TOTAL = (
    r"(?i)\b((sub)?tota(l|ls|le|al)|sum(a|me)?|somme|zwischensumme|gesamt\w*|итого)\b"
    r"|[総合小累] ?計|^計$|[总合小]计|[합총소]계"
)
STATISTIC = (
    r"(?i)^(average|avg|mean|median|min(imum)?|max(imum)?|count|range|var(iance)?|sigma|3?σ|cv"
    r"|sd|std|(std?\.? ?|standard )dev(iation)?|x-?bar|[cp]p[klum]?|moyenne|promedio|mittelwert"
    r"|standardabweichung|平均.?|最[大小].?|標準偏差|标准差|평균|최[대소].?|표준편차"
    r"|nominal|target|[ul][sc]l|([+±-] ?|upper |lower )?tol(erance)?( ?[+±-])?|sollwert|[ou][ts]g"
    r"|spec\w*( min| max)?|(upper|lower) (spec|limit|control).*"
    r"|(規格|规格|규격 ?)?([上下]限|[상하]한).{0,2}|規格値?"
    r"|公差|基準値|目標値|규격|기준값?)[ .:：]*$"
)
SUMMARY = re.compile(f"{TOTAL}|{STATISTIC.removeprefix('(?i)')}")

# A line with one of these may be a failed reading, so it is data.
FAILURE = re.compile(
    r"(?i)\b(err|error|fail\w*|fault|timeout|timed out|over(flow|load|range)?|invalid|bad|broken"
    r"|offline|lost|no (data|signal|reading)|fehler)\b|^#[A-Z/0]+[!?]$|エラー|異常|故障|错误|오류"
)

_SYMBOL = r"[GMkmcnuphd]?(m|g|s|l|v|a|w|n|pa|hz|bar|wh|ah|va|var|j|k|c|f|t|h|ohms?|mol|gf|nm)"
_SPELLED = (
    r"(kilo|milli|centi|micro)?(volt|amp(ere)?|watt|met(er|re)|gram|lit(er|re)|sec(ond)?)s?"
    r"|(minute|hour|day|degree|micron|count|unit|pound|newton|knot)s?|percent|celsius|kelvin"
)
UNIT = re.compile(
    rf"[(\[（].*[)\]）]|.*[%°℃µμ²³Ω$€£¥円^].*|[\w.*·]{{1,8}} ?/ ?\w{{1,8}}|[ymdhs/:. -]{{5,}}"
    rf"|{_SYMBOL}[23]?|{_SPELLED}|min|rpm|pp[mb]|psi|pcs|db[am]?|mph|deg[ _]?[cf]?|in|ft|lb[sf]?"
    r"|eur|usd|jpy|個|秒|分|単位|단위|单位",
    re.IGNORECASE,
)


def are_units(words: list[str]) -> bool:
    return 2 * sum(bool(UNIT.fullmatch(word)) for word in words) > len(words)
