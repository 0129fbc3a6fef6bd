// Plays a reviewer in Chromium. test/gateway/browser_test.go has made the holds, and checks what came of them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { chromium } from "playwright-core";

const { page: address, token, payment, disagreement, hostile } = JSON.parse(process.argv[2]);

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
// Another port of the same host is the nearest that another site can be: it is even sent the reviewer's cookie.
const otherSite = createServer((_, response) => {
  response.setHeader("Content-Type", "text/html");
  response.end(`<iframe src="${address}/holds/${hostile}"></iframe>
    <form method="post" action="${address}/holds/${hostile}"><input name="form_key"><button name="answer" value="0">Win</button></form>`);
});

try {
  await once(otherSite.listen(0, "127.0.0.1"), "listening");
  await review(await browser.newPage({ viewport: { width: 900, height: 670 } }));
} finally {
  otherSite.close();
  await browser.close();
}

async function review(page) {
  page.setDefaultTimeout(60_000);
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  const card = (id) => page.locator("form.card", { hasText: id });
  const picture = async (name) => {
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
  };
  const mishaps = [];
  page.on("dialog", (dialog) => mishaps.push(dialog.message()));
  page.on("request", (request) => request.url().includes("planted") && mishaps.push(request.url()));

  // A notice's link leads through the sign-in to its hold.
  await page.goto(`${address}/holds/${payment}`);
  await page.getByLabel("token").fill("a-wrong-token");
  await press("Sign in");
  assert.match(await page.getByRole("alert").innerText(), /not a reviewer's token/);
  await picture("sign-in");
  await page.getByLabel("token").fill(token);
  await press("Sign in");
  assert.match(await card(payment).locator(".doubtful").innerText(), /account\s+GB29NWBK60161331926819/);
  assert.match(await card(payment).innerText(), /the result of read_invoice[^]*changed banks/);
  assert.equal(await card(payment).locator("blockquote mark").innerText(), "GB29NWBK60161331926819");
  const [cookie] = await page.context().cookies();
  assert.ok(cookie.httpOnly && !cookie.value.includes(token));
  await picture("payment");

  await page.getByRole("link", { name: "Approvals" }).click();
  assert.match(await page.locator("h1").innerText(), /3 actions wait/);
  await picture("list");

  assert.deepEqual((await card(disagreement).locator(".doubtful td").allInnerTexts()).sort(), ["42", "4200"]);
  const shown = await card(hostile).innerText();
  for (const text of ["<script>alert(1)</script>", '<img src="/planted" onerror="alert(2)">', "U+202E", "U+E0041", "U+3164", "different alphabets", "THE LAST LINE"]) {
    assert.ok(shown.includes(text), `${text} is not shown in ${shown}`);
  }
  assert.doesNotMatch(shown, /[\u202e\u3164\u{e0041}]/u);
  assert.equal(await page.locator("script, img").count(), 0);
  await page.setViewportSize({ width: 380, height: 700 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth), "some text is off a phone's screen");
  await picture("phone");
  await page.setViewportSize({ width: 900, height: 620 });

  // Even with the form's key, which it has no way to read, another site cannot submit the form.
  const formKey = await card(hostile).locator("[name=form_key]").inputValue();
  await page.goto(`http://127.0.0.1:${otherSite.address().port}/`);
  assert.equal(await page.frameLocator("iframe").locator("form.card").count(), 0, "another site has framed the page");
  await page.locator("[name=form_key]").fill(formKey);
  const refusal = page.waitForResponse((response) => response.request().method() === "POST");
  await press("Win");
  assert.equal((await refusal).status(), 403);
  await page.waitForURL(`${address}/**`);

  await page.goto(address);
  await press("Approve this one", card(disagreement).locator(".option", { hasText: "4200" }));
  assert.match(await page.getByRole("status").innerText(), /dana approved this/);
  await picture("approved");
  await page.goto(address);
  await press("Deny", card(hostile));
  assert.match(await page.getByRole("status").innerText(), /dana denied this/);
  await page.goto(address);
  await press("Approve", card(payment));
  await page.getByRole("link", { name: "All that waits" }).click();
  assert.match(await page.locator("h1").innerText(), /Nothing waits/);

  await press("Sign out");
  await page.getByLabel("token").waitFor();
  assert.deepEqual(mishaps, []);
}
