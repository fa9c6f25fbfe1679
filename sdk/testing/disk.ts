// Stages the crash of a sink that writes to files, by failing its calls to node:fs from some point on.
import { AsyncLocalStorage } from 'node:async_hooks'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { devNull } from 'node:os'

const CHANGES = /^(write|writev|writeFile|appendFile|rename|link|symlink|copyFile|cp|rm|unlink|f?truncate)(Sync)?$/

interface Crash {
  callsLeft: number
  hasHappened: boolean
}

const crashes = new AsyncLocalStorage<Crash>()
let users = 0
let restore = (): void => undefined

function guard(holder: Record<string, unknown>, name: string, isPromised: boolean): () => void {
  const original = holder[name] as (...given: unknown[]) => unknown
  holder[name] = new Proxy(original, {
    apply(call, self, given: unknown[]) {
      const crash = crashes.getStore()
      // Standard output is no part of the target.
      if (!crash || given[0] === 1 || given[0] === 2 || crash.callsLeft-- > 0) return call.apply(self, given)
      crash.hasHappened = true
      const error = Object.assign(new Error('EIO: the acceptance kit has staged a crash'), {
        code: 'EIO',
        syscall: name,
      })
      const callback = given.at(-1)
      if (isPromised) return Promise.reject(error)
      if (name.endsWith('Sync') || typeof callback !== 'function') throw error
      process.nextTick(callback, error)
      return undefined
    },
  })
  return () => void (holder[name] = original)
}

function guardAll(handles: object): () => void {
  const undos = [fs, fs.promises, handles].flatMap((holder) =>
    Object.getOwnPropertyNames(holder)
      .filter((name) => CHANGES.test(name))
      .map((name) => guard(holder as Record<string, unknown>, name, holder !== fs)),
  )
  syncBuiltinESMExports()
  return () => {
    for (const undo of undos) undo()
    syncBuiltinESMExports()
  }
}

/** Lets `work` change files so many times, and no more. Says whether it tried to. Other code is left alone. */
export async function crashesAfter(changes: number, work: () => Promise<void>): Promise<boolean> {
  const handle = await fs.promises.open(devNull)
  await handle.close()
  if (users++ === 0) restore = guardAll(Object.getPrototypeOf(handle) as object)
  const crash = { callsLeft: changes, hasHappened: false }
  try {
    await crashes.run(crash, work)
  } catch (error) {
    if (!crash.hasHappened) throw error
  } finally {
    if (!crash.hasHappened) crash.callsLeft = Infinity
    if (--users === 0) restore()
  }
  return crash.hasHappened
}
