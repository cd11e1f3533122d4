"""The words with which people review rows, and the question that a column's name asks."""

import re
from typing import Literal

from offkilter.evaluation.labels import ABNORMAL_WORDS, NORMAL_WORDS, plain
from offkilter.tables.names import spaced

type Question = Literal["bad", "fine", "right", "none", "either", "unclear"]


def key(text: object) -> str:
    """One spelling for "False-Alarm!" and "false alarm", in any width."""
    word = plain(str(text).replace("\ufe0f", "").lstrip("'"))  # \ufe0f colours an emoji
    if re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", word):
        return word
    return re.sub(r"[\s_\-./!。]", "", word) or "-" * bool(word)


def _keys(words: str) -> frozenset[str]:
    return frozenset(map(key, words.split(",")))


# These say what the row is, whatever the column is called.
BAD = ABNORMAL_WORDS | _keys(
    "real,genuine,confirmed,real fault,true fault,real alarm,true alarm,true positive,tp,missed,"
    "miss,false negative,fn,not ok,not good,no good,not normal,failure,problem,broken,reject,"
    "rejected,scrap,nio,異常あり,異常有,異常有り,問題あり,故障,不具合,欠陥,見逃し,不可,ダメ,"
    "有异常,有異常,有问题,缺陷,漏报,漏報,不正常,"
    "이상 있음,문제 있음,고장,결함,불량품,부적합,미탐,정탐"
)
FINE = NORMAL_WORDS | _keys(
    "fine,okay,false alarm,false alert,false positive,fp,true negative,tn,nuisance,harmless,"
    "no fault,not a fault,no defect,no problem,no issue,accept,accepted,io,"
    "異常なし,異常無,異常無し,問題なし,問題無し,誤報,誤検知,誤検出,過検出,過検知,虚報,良好,"
    "无异常,無異常,没问题,沒問題,无问题,误报,虚警,이상 없음,문제 없음,양호,적합,오탐,오경보,오검출"
)
# These answer a question, and the column's name says which.
YES = _keys("1,yes,y,ja,oui,sí,wahr,vrai,はい,有,あり,有り,是,예,네,있음")
NO = _keys("0,no,n,nein,non,falsch,faux,いいえ,無,なし,無し,无,否,不是,아니오,아니요,없음")
CIRCLES = _keys("○,〇,◯,◎,⭕,o,まる,マル")
TICKS = _keys("✓,✔,☑,✅,√,レ")
CROSSES = _keys("×,✕,✖,✗,✘,❌,☓,x,ばつ,バツ")
UNDECIDED = _keys(
    "-,?,??,n/a,#n/a,nan,tbd,maybe,unsure,unknown,pending,△,保留,不明,未確認,未确认,待定,보류,미확인"
)

_ASKS: dict[str, Question] = {
    **dict.fromkeys(BAD | _keys("alarm,faults,defects,error,issue,問題,问题,문제"), "bad"),
    **dict.fromkeys(FINE | _keys("false alarms,spurious"), "fine"),
    **dict.fromkeys(_keys("correct,right,agree,agreed,正解,正しい,正确,正確,맞음"), "right"),
    **dict.fromkeys(_keys("確認,确认,확인,良否,合否,양불"), "either"),
    # Whether the row was looked at, what to do with it, or the opposite of the other words.
    **dict.fromkeys(
        _keys(
            "checked,reviewed,seen,done,valid,keep,ignore,wrong,incorrect,not,no,non,without,free,"
            "済,正誤,なし,無,无,非,不,없"
        ),
        "unclear",
    ),
}
_LONGEST = 3  # words in a phrase


def question(name: str) -> Question:
    """What a yes under this heading says: the row is bad, it is fine, or its result is right.

    A heading such as "OK/NG" offers "either", and one such as "label" asks "none".
    """
    heading = re.sub("有無|有无", "", plain(spaced(name)))  # "whether or not" denies nothing
    words = re.findall(r"[a-z]+|[^\W\d_a-z]", heading)  # CJK, a character at a time
    asked: set[Question] = set()
    while words:
        most = _LONGEST if words[0].isascii() else len(words)
        length = next((n for n in range(most, 0, -1) if "".join(words[:n]) in _ASKS), 1)
        asked.add(_ASKS.get("".join(words[:length]), "none"))
        del words[:length]
    asked.discard("none")
    if asked == {"right", "bad"}:  # "alarm correct"
        return "right"
    if asked == {"bad", "fine"} and "alarm" not in heading:
        return "either"
    return "unclear" if len(asked) > 1 else next(iter(asked), "none")
