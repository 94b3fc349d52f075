"""What the stemmer does not know about English."""

# Words that shape a question and say nothing of its subject.
_FILLER = """a an the this that these those i me my we us our you your he him his she her it its they them their
am is are was were be been being do does did doing have has had having can could will would shall should
what which who whom whose when where why how of in on at to for from by with about as into
and or but if so than then there any some e.g i.e"""

# A question says "did we choose" where the fact says "we chose". Forms that are common words in their own right,
# such as left, bit and saw, are not here.
_IRREGULAR = """become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
choose:chose,chosen come:came deal:dealt draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen
feel:felt fight:fought find:found fly:flew,flown forbid:forbade,forbidden forget:forgot,forgotten freeze:froze,frozen
get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held
keep:kept know:knew,known lead:led lend:lent lose:lost make:made mean:meant meet:met override:overrode,overridden
pay:paid rebuild:rebuilt rewrite:rewrote,rewritten ride:rode,ridden run:ran say:said see:seen seek:sought sell:sold
send:sent show:shown sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen
swim:swam take:took,taken teach:taught tell:told think:thought throw:threw,thrown understand:understood wake:woke
wear:wore,worn win:won withdraw:withdrew,withdrawn write:wrote,written
child:children person:people man:men woman:women index:indices"""

FILLER = frozenset(_FILLER.split())
BASE_FORMS = {
    form: base for base, _, forms in (group.partition(":") for group in _IRREGULAR.split()) for form in forms.split(",")
}
