// driver.js NPM_FOLDER chromium|firefox PROGRAM: drives a browser for tests/harness/browser.py.
// Each line of input is {path, args, seconds}, a method of the page; each of output its result.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const [folder, kind, executablePath] = process.argv.slice(2);
const playwright = createRequire(`${folder}/`)("playwright-core");

// No test may leave this machine, so each browser is kept from looking names up.
const settings = {
  chromium: {
    ignoreDefaultArgs: ["--hide-scrollbars"],
    args: [
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--enable-unsafe-swiftshader", // speedscope needs WebGL
    ],
  },
  // This channel drives an unpatched Firefox, over WebDriver BiDi. From 1.65, Playwright sends it
  // a command that Firefox ESR lacks.
  firefox: { channel: "moz-firefox", firefoxUserPrefs: { "network.dns.disabled": true } },
};
const browser = await playwright[kind].launch({ executablePath, ...settings[kind] });

let page;
let problems = [];

/** Starts afresh in a new tab. Whatever a page should never do becomes a problem. */
async function open(options) {
  await page?.context().close();
  page = await browser.newPage(options);
  page.setDefaultTimeout(60000);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    if (!/^(file:|data:|blob:|http:\/\/127\.0\.0\.1:)/.test(request.url()))
      problems.push(`request: ${request.url()}`);
  });
}

async function call({ path, args }) {
  if (path[0] === "open") return open(...args);
  const owner = path.slice(0, -1).reduce((object, name) => object[name], page);
  const result = await owner[path.at(-1)](...args);
  // Handles and buffers mean nothing to the caller.
  const isPlain = typeof result !== "object" || [Object, Array].includes(result?.constructor);
  return isPlain ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  // Playwright's own time limits wait for a page that is busy.
  const answer = await Promise.race([
    call(request).then(
      (result) => ({ result }),
      (error) => void problems.push(error.message),
    ),
    setTimeout(request.seconds * 1000, { isLate: true }, { ref: false }),
  ]);
  console.log(JSON.stringify({ ...answer, problems }));
  problems = [];
}
await browser.close();
