#!/usr/bin/env node
// Runs the binary of this system's package. Where Node can, it becomes that binary; elsewhere it stays as its parent.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");

const onWindows = process.platform === "win32";

/** @type {NodeJS.Signals[]} */
const passedSignals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"];

/** @type {(message: string) => never} */
const fail = (message) => {
  console.error(`mcpmitm: ${message}`);
  process.exit(2);
};

/** @returns {string} */
function findBinary() {
  const name = `mcpmitm-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/mcpmitm${onWindows ? ".exe" : ""}`);
  } catch {
    fail(`the program is in the package ${name}, which is missing; install that too, and do not omit optional packages`);
  }
}

/**
 * Starts a process that only a signal to our whole group can reach. The result ends it, and says whether one did.
 * @returns {() => Promise<boolean>}
 */
function startWitness() {
  const cat = spawn("/bin/cat", { stdio: ["pipe", "ignore", "ignore"] });
  /** @type {Promise<boolean>} */
  const signalled = new Promise((resolve) => {
    cat.on("exit", (_, signal) => resolve(signal !== null));
    cat.on("error", () => resolve(false));
  });
  return () => {
    cat.stdin.destroy();
    return signalled;
  };
}

/**
 * Passes on the signals that are sent to this process alone. One to the group, such as Ctrl-C, has reached the child too.
 * @param {import("node:child_process").ChildProcess} child
 * @returns {void}
 */
function passSignals(child) {
  let witness = startWitness();
  for (const signal of passedSignals) {
    process.on(signal, async () => {
      const groupWasSignalled = witness();
      witness = startWitness();
      if (!(await groupWasSignalled)) child.kill(signal);
    });
  }
}

/**
 * @param {string} binary
 * @param {string[]} args
 * @returns {void}
 */
function stayAsParent(binary, args) {
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`));
  child.on("exit", (code, signal) => {
    if (signal === null) process.exit(code);
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
    process.exit(128 + os.constants.signals[signal]);
  });
  if (onWindows) {
    process.on("SIGINT", () => {}); // the console tells the child itself
    return;
  }
  passSignals(child);
  // Our copies of stdin and stdout would hide from the client that the child has closed its own.
  for (const descriptor of [0, 1]) {
    fs.closeSync(descriptor);
    fs.openSync(os.devNull, "r+");
  }
}

const binary = findBinary();
const args = process.argv.slice(2);
if (process.execve && !onWindows) {
  process.execve(binary, [binary, ...args], process.env);
} else {
  stayAsParent(binary, args);
}
