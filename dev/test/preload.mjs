// Loads tap before the TypeScript hooks, which would fetch each of its several hundred modules through their thread.
import { isMainThread } from 'node:worker_threads'

if (isMainThread) await import('tap')
await import('../typescript.mjs')
