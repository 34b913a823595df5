// A run words its notes and the reason for its end for the command line, and the record keeps them so. This says them for a page.

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  [/\bwith hmz exec --resume(=\S+)? (?=-[pb] )/g, "by resuming with "],
  [/\b(run )?hmz exec --resume(=\S+)? (?=-[pb] )/g, "resume with "],
  [/\bwith hmz exec --resume(=[\w.-]*\w)?/g, "by resuming"],
  [/\b(run )?hmz exec --resume(=[\w.-]*\w)?/g, "resume"],
  [/(^|\s)-p (?=[\w.]+=)/g, "$1the param "],
  [/(^|\s)-b (?=\w+=)/g, "$1the budget "],
  [/; [^;\n]* --(accept-changes|agent-env|allow|branch|detach|env-file|human|no-fence|redo|var|verifier-env)\b[^;\n]*/g, "; the command line has an option for that"],
];

/** Another program's command, in backquotes, stays as it is. @param {string} reason */
export function inPageWords(reason) {
  const reword = (/** @type {string} */ part) => REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), part);
  return reason.replace(/`(hmz exec --resume[^`]*)`/g, "$1").split(/(`[^`]*`)/).map((part, i) => (i % 2 ? part : reword(part))).join("");
}
