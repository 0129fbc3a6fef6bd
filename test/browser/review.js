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
// An agent's server on another port of the same host, which a browser would send any cookie of the page's.
const overheard = [];
const otherSite = createServer((request, response) => {
  overheard.push(request.url, ...request.rawHeaders);
  response.setHeader("Content-Type", "text/html");
  response.end(`<iframe src="${address}/holds/${hostile}"></iframe><a href="${address}/holds/${payment}">A notice</a>
    <form method="post" action="${address}/holds/${hostile}"><input name="session"><button name="answer" value="0">Win</button></form>`);
});

try {
  await once(otherSite.listen(0, "127.0.0.1"), "listening");
  await reviewWithoutScripts(await browser.newPage({ javaScriptEnabled: false }));
  await review(await browser.newPage({ viewport: { width: 900, height: 670 } }));
} finally {
  otherSite.close();
  await browser.close();
}

async function reviewWithoutScripts(page) {
  await page.goto(`${address}/holds/${payment}`);
  await page.getByLabel("token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "All that waits" }).click();
  await page.getByText("3 actions wait").waitFor();
}

async function review(page) {
  page.setDefaultTimeout(60_000);
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  const card = (id) => page.locator("article", { hasText: id });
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
  await picture("payment");

  await page.getByRole("button", { name: "Approvals" }).click();
  await page.getByText("3 actions wait").waitFor();
  await picture("list");

  assert.deepEqual((await card(disagreement).locator(".doubtful td").allInnerTexts()).sort(), ["42", "4200"]);
  const shown = await card(hostile).innerText();
  for (const text of ["<script>alert(1)</script>", '<img src="/planted" onerror="alert(2)">', "U+202E", "U+E0041", "U+3164", "different alphabets", "THE LAST LINE"]) {
    assert.ok(shown.includes(text), `${text} is not shown in ${shown}`);
  }
  assert.doesNotMatch(shown, /[\u202e\u3164\u{e0041}]/u);
  assert.equal(await page.locator("script:not([src='/session.js']), img").count(), 0);
  await page.setViewportSize({ width: 380, height: 700 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth), "some text is off a phone's screen");
  await picture("phone");
  await page.setViewportSize({ width: 900, height: 620 });

  // The other port learns nothing of the session, and its link still finds the reviewer signed in.
  const session = await page.locator("[name=session]").inputValue();
  const visitOtherSite = () => page.goto(`http://127.0.0.1:${otherSite.address().port}/`);
  await visitOtherSite();
  assert.deepEqual(await page.context().cookies(), []);
  assert.deepEqual(await page.evaluate(() => [localStorage.length, sessionStorage.length, window.name]), [0, 0, ""]);
  assert.ok(overheard.length > 0 && !overheard.some((text) => text.includes(session) || text.includes(token)));
  assert.equal(await page.frameLocator("iframe").locator("main").count(), 0, "another site has framed the page");
  await page.getByRole("link", { name: "A notice" }).click();
  await card(payment).waitFor();
  assert.equal(page.url(), `${address}/holds/${payment}`);
  await page.goBack();
  await page.getByRole("link", { name: "A notice" }).waitFor();

  // Even with the session, it could not submit the form.
  await page.locator("[name=session]").fill(session);
  const refusal = page.waitForResponse((response) => response.request().method() === "POST");
  await press("Win");
  assert.equal((await refusal).status(), 403);
  await page.waitForURL(`${address}/**`);

  await page.goto(address);
  await press("Approve this one", card(disagreement).locator(".option", { hasText: "4200" }));
  assert.match(await page.getByRole("status").innerText(), /dana approved this/);
  await page.reload();
  await page.getByRole("status").waitFor();
  assert.equal(await page.getByRole("alert").count(), 0, "a reload has sent the answer again");
  await picture("approved");
  await page.goto(address);
  await press("Deny", card(hostile));
  assert.match(await page.getByRole("status").innerText(), /dana denied this/);
  await picture("denied");
  await page.goto(address);
  await press("Approve", card(payment));
  await page.getByRole("button", { name: "All that waits" }).click();
  await page.getByText("Nothing waits").waitFor();

  await press("Sign out");
  await page.getByLabel("token").waitFor();
  await page.goto(address);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  assert.deepEqual(mishaps, []);
}
