"""The Moon Bakery, which does not exist: its people, places and facts."""

from ledger.access.resources import SaveResource
from ledger.access.scopes import CreateScope
from ledger.events import AccountRole
from ledger.events.sources import Jira
from ledger.graph.asked import EntityAsked
from ledger.memory.remember import Remember

PEOPLE: dict[str, tuple[AccountRole, str]] = {
    "rye": ("admin", "the admin, who leads the kitchen and the ovens"),
    "brioche": ("member", "a lead, who works for a client"),
    "scone": ("member", "a member, whose assistant proposes things"),
    "pretzel": ("auditor", "the auditor"),
}
APPS = {"rye": "Editor", "brioche": "Chat", "scone": "Coding agent"}

PLACES = [
    CreateScope("moon-bakery", "Moon Bakery", "A fictional bakery on the Moon.", "organization", lead="rye"),
    CreateScope("kitchen", "Kitchen", "Those who bake.", "team", "open", "rye", ("brioche", "scone"), "moon-bakery"),
    CreateScope("night-shift", "Night shift", "Two weeks at a time.", "team", "open", "brioche", (), "kitchen"),
    CreateScope(
        *("ovens", "Oven controller", "The software that runs the ovens.", "project", "reviewed", "rye"),
        *(("brioche", "scone"), "kitchen"),
        remotes=("https://git.example/moon-bakery/ovens",),
        stack=("Python", "SQLite", "MQTT"),
    ),
    CreateScope("crater-cafe", "Crater Café", "A fictional client.", "client", "open", "brioche", (), "moon-bakery"),
    CreateScope("cafe-orders", "Café orders", writes="open", lead="brioche", client="crater-cafe"),
]

RESOURCES = [
    SaveResource("ovens", "Oven controller", "https://git.example/moon-bakery/ovens", "repository", "Its source."),
    SaveResource("ovens", "Oven temperatures", "https://charts.example/ovens", "dashboard", "Live, for each deck."),
    SaveResource("kitchen", "Recipe book", "https://docs.example/recipes", "document", "Adjusted for low gravity."),
]

TRACKER = Jira("https://tracker.example", ("OVEN", "DECK"), user="rye@moon-bakery.example")

# Who saves it, where, its type, its key and its text. They are saved in this order, a few days apart.
FACTS = [
    ("rye", "moon-bakery", "status", None, "Flour comes on the monthly lander until the greenhouse has a harvest."),
    ("rye", "global", "constraint", "airlock", "Never carry open flour through an airlock. The dust jams the seals."),
    ("rye", "global", "glossary", None, "A moonrise is a loaf that rose until it touched the roof of the oven."),
    ("rye", "ovens", "decision", "store", "Bake logs are kept in SQLite on each oven, and copied off once a day."),
    ("rye", "ovens", "constraint", "heat.max", "No deck may be set above 280 °C, since the radiators cannot keep up."),
    ("brioche", "kitchen", "convention", "weights", "Recipes give mass in grams. Spring scales read a sixth of it."),
    ("scone", "kitchen", "gotcha", "proving", "Dough proves in 40 minutes here, so halve the yeast of Earth recipes."),
    ("brioche", "crater-cafe", "contact", None, "The café takes deliveries at its north hatch, before 06:00."),
    ("brioche", "cafe-orders", "fact", "standing", "The standing order is 60 croissants and 12 rye loaves a day."),
    ("rye", "ovens", "procedure", "release", "To release: tag the commit, update deck 3, and bake one test loaf."),
    ("scone", "private", "preference", None, "I like short answers, with the command first."),
    ("rye", "private", "status", None, "I am drafting next year's flour budget."),
    ("scone", "kitchen", "procedure", "starter", "Feed the sourdough starter at 05:00 and at 17:00."),
    ("brioche", "night-shift", "procedure", None, "Check the battery bank before lighting a third deck."),
    ("brioche", "kitchen", "convention", None, "Label each tray with the hour at which it was shaped."),
    ("rye", "ovens", "convention", "units", "Temperatures are whole degrees Celsius in code, logs and screens."),
    ("rye", "ovens", "gotcha", "steam", "The steam valve on deck 2 sticks when it is cold."),
    ("rye", "ovens", "gotcha", None, "The steam valve on deck 2 sticks when it is cold. Warm the deck first."),
    ("rye", "ovens", "open_question", None, "Could the ovens run on stored heat through the whole lunar night?"),
    ("scone", "kitchen", "gotcha", "proving", "Dough proves in 25 minutes here, so use a third of the yeast."),
    ("rye", "ovens", "constraint", "heat.max", "No deck may be set above 260 °C, since the radiators cannot keep up."),
    ("brioche", "kitchen", "event", None, "The new mixer arrived, and is bolted to the floor."),
]

QUESTIONS = [
    "how hot can a deck get",
    "how long does dough prove",
    "when is the starter fed",
    "how do we release",
    "flour in the airlock",
    "where are bake logs kept",
    "steam valve",
]

ENTITIES = (
    EntityAsked("heat loop", description="Holds each deck at its set temperature.", status="active"),
    EntityAsked("bake log", description="Every temperature and door opening.", properties={"kept days": 90}),
    EntityAsked("night mode", "feature", "Bakes on stored heat.", "planned"),
    EntityAsked("rye", "person"),
    EntityAsked("src/heat.py", "file"),
)
LINKS = [
    ("panel", "depends_on", "scheduler", "bake log"),
    ("scheduler", "depends_on", "heat loop", "steam valve", "recipes"),
    ("heat loop", "depends_on", "probes", "radiators", "bake log"),
    ("steam valve", "depends_on", "probes"),
    ("night mode", "depends_on", "heat loop", "battery bank"),
    ("src/heat.py", "implements", "heat loop"),
    ("rye", "owns", "heat loop", "radiators"),
    ("morning bake", "flows_through", "panel", "scheduler", "heat loop"),
]
# By the key of a memory in `ovens`.
RULES = [("heat.max", "governs", "heat loop"), ("store", "affects", "bake log"), ("steam", "affects", "steam valve")]
GOTCHAS = [
    Remember("Probe 0 is the room, not a deck. Count decks from 1.", paths=["src/probes.py"], severity="high"),
    Remember("A migration runs while the oven is hot, so it must take under a second.", paths=["*.sql"]),
    Remember("Flashing a deck cuts its heat. Wait until it is empty.", commands=["make flash"], severity="critical"),
]
BRANCH = "fourth-deck"
