import httpx
from browsing import console_of

from hosted import hosted
from keenwatch.store import set_aside


async def test_alerts_that_are_set_aside_show_with_the_receiver_s_words_as_text(tmp_path, receiver):
    async with hosted(tmp_path, webhooks=receiver.settings) as host, console_of(host.system) as address:
        await host.system.store.write(set_aside.add, "webhook hook", 1, "it answers 400: <script>no</script>")
        async with httpx.AsyncClient(trust_env=False) as http:
            page = (await http.get(address)).text
    assert "Alerts for webhook hook are set aside: 1." in page and "&lt;script&gt;no" in page
