"""Amounts of money as text, with a currency's sign or code on either side, as a pattern for both engines."""

_ISO_4217 = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF CLP
    CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF
    IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK
    MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR
    SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VES
    VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG
"""
_IN_ANY_CASE = """
    usd eur gbp chf jpy cny rmb inr cad aud btc usdt usdc dollars? euros? cents? pesos? rupees? yen yuan baht
    kr dkr nkr skr sfr zł zl kč lei din
"""
_LOCAL = "Fr Ft Rs Rp RM TL KM KSh Ksh TSh USh Bs Gs S/ CFA FCFA NIS NTD kn лв грн руб ден дин тг đ 円 元 원 บาท"  # noqa: RUF001
_SPACE = r"\pZ*"
_SIGN = r"[-+(\x{2212}]?"
_WHOLE = r"(\d+|\d{1,3}([,.'\x{2019}\pZ]\d{2,3})+)"
_AMOUNT = rf"{_SIGN}{_WHOLE}([.,](\d+|-+))?"
_WITH_CENTS = rf"{_SIGN}{_WHOLE}[.,]\d\d"
_CODE = f"({'|'.join(_ISO_4217.split())})"
_MARK = rf"([A-Z]{{0,3}}\p{{Sc}}[A-Z]{{0,3}}|((?i:{'|'.join(_IN_ANY_CASE.split())})|{'|'.join(_LOCAL.split())})\.?)"
_FORMS = (
    rf"{_MARK}{_SPACE}{_AMOUNT}(\pZ+{_CODE})?",
    rf"{_CODE}(\pZ+\p{{Sc}}?{_AMOUNT}|{_WITH_CENTS})",  # AMD64 is a name
    rf"{_AMOUNT}{_SPACE}({_MARK}|{_CODE}|[,.:]-)",
    rf"R\pZ+{_AMOUNT}|[KLNPQ]\pZ+{_WITH_CENTS}",  # one letter is more often a name's
)
MONEY = rf"^{_SIGN}({'|'.join(_FORMS)})[-)]?$"
