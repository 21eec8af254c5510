from engine_plugin.backends.llama.prompt import ChatTemplate


def rendered(source, system, text):
    return bytes(ChatTemplate(source, lambda part: list(part.encode()), [], "", "").tokens(system, [], text)).decode()


def test_a_template_with_no_system_role_still_gets_the_persona():
    source = "{% for m in messages %}{{ raise_exception('no') if m.role == 'system' else m.content }}{% endfor %}"
    assert rendered(source, "Persona.", "Hello") == "Persona.\n\nHello"


def test_a_think_block_that_the_template_opens_is_closed():
    assert rendered("{{ messages[-1].content }}<think>\n", "", "Hi").split() == ["Hi<think>", "</think>"]


def test_a_template_that_leaves_the_channel_open_is_given_the_one_for_replies():
    source = "{{ messages[-1].content }}<|start|>assistant"
    assert rendered(source, "", "Hi") == "Hi<|start|>assistant<|channel|>final<|message|>"


def test_a_persona_that_the_template_would_move_to_the_last_line_stays_first():
    source = "{% for m in messages if m.role != 'system' %}"
    source += "{{ messages[0].content if loop.last and messages[0].role == 'system' }}"
    template = ChatTemplate(source + "{{ m.content }}|{% endfor %}", lambda part: list(part.encode()), [], "", "")
    history = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]
    assert bytes(template.tokens("Persona.", history, "C")) == b"Persona.\n\nA|B|C|"
