// Source text and disassembly. A saved page carries them; a served one asks its server.
// src/web/details.h describes both.

import { isCutShort, unpackJson } from "./payload.js";

/** @typedef {{text?: string, hasChanged?: boolean, reason?: string}} Source */
/** @typedef {[offset: number, text: string, target?: number]} Instruction */
/** @typedef {{address?: string, instructions?: Instruction[], reason?: string}} Disassembly */

/** @type {Map<string, Promise<object>>} */
const answers = new Map();
/** @type {Promise<Record<string, object>> | undefined} */
let carried;

/** @param {string} path */
async function look(path) {
  const block = document.getElementById("details");
  if (isCutShort()) return { reason: "this page was cut short" };
  if (!block) return (await fetch(path)).json();
  carried ??= unpackJson(block);
  const all = await carried;
  return all[path] ?? all[path.split("/")[0]];
}

/** @param {string} path */
function ask(path) {
  const answer =
    answers.get(path) ??
    look(path).catch(() => {
      answers.delete(path);
      return { reason: "the server does not answer: is 'jitlens view' still running?" };
    });
  answers.set(path, answer);
  return answer;
}

/** @param {number} file a string @returns {Promise<Source>} */
export const sourceOf = (file) => ask(`source/${file}`);

/** @param {number} code a row @returns {Promise<Disassembly>} */
export const disassemblyOf = (code) => ask(`code/${code}`);
