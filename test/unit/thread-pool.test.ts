import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import { ThreadPool } from '../../runtime/pipeline/pool.ts'

t.test("a job's module is imported, since ending a thread inside `require` can abort Node 20", async (t) => {
  const folder = t.testdir({ 'job.mjs': 'const { stack } = new Error("loading"); export default () => stack' })
  const pool = new ThreadPool({ threads: 1, timeoutMs: 60_000, threadMemoryMb: 128 })
  t.teardown(() => pool.close())
  const stack = await pool.run(pathToFileURL(join(folder, 'job.mjs')).href, null, { owner: {} })
  t.match(stack, /job\.mjs/)
  t.notMatch(stack, /cjs\/loader/)
})
