from engine_plugin.backends.llama.prompt import ChatTemplate


def rendered(source, system, text):
    return bytes(ChatTemplate(source, lambda part: list(part.encode()), [], "", "").tokens(system, [], text)).decode()


def test_a_template_with_no_system_role_still_gets_the_persona():
    source = "{% for m in messages %}{{ raise_exception('no') if m.role == 'system' else m.content }}{% endfor %}"
    assert rendered(source, "Persona.", "Hello") == "Persona.\n\nHello"


def test_a_think_block_that_the_template_opens_is_closed():
    assert rendered("{{ messages[-1].content }}<think>\n", "", "Hi").split() == ["Hi<think>", "</think>"]
