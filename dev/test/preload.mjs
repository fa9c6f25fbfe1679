import asyncHooks from 'node:async_hooks'
import { syncBuiltinESMExports } from 'node:module'
import { isMainThread } from 'node:worker_threads'

/**
 * tap follows every promise with an async hook, only to tell which test a stray error belongs to. That slows some files
 * by half, so it gets a hook that does nothing. A stray error then fails the file as a whole.
 */
async function loadTap() {
  const { createHook } = asyncHooks
  asyncHooks.createHook = () => ({ enable() {}, disable() {} })
  syncBuiltinESMExports()
  await import('tap')
  asyncHooks.createHook = createHook
  syncBuiltinESMExports()
}

// tap comes before the TypeScript hooks, which would fetch each of its several hundred modules through their thread.
if (isMainThread) await loadTap()
await import('../typescript.mjs')
