"""Small chat apps of different shapes, each with a front end that a browser can be recorded using."""

from tests.support.chat_apps.bearer_login import BearerLogin
from tests.support.chat_apps.cookie_form import CookieForm
from tests.support.chat_apps.graphql import GraphQL
from tests.support.chat_apps.late_conversation import LateConversation
from tests.support.chat_apps.message_list import MessageList
from tests.support.chat_apps.query_string import QueryString

APPS = [BearerLogin, CookieForm, GraphQL, MessageList, QueryString, LateConversation]
