import { join } from 'node:path'
import t from 'tap'
import { runFile } from '../../../dev/test/file.ts'
import { sideBySide } from '../../../dev/test/side-by-side.ts'

t.test('a file passes only if it ends well, with totals that hold no failure', async (t) => {
  const prints = (...lines: string[]) => `console.log(${JSON.stringify(lines.join('\n'))});`
  const strays = (code: string) =>
    `import t from 'tap'; t.test('a', async (t) => { await 0; ${code}; await new Promise(setImmediate); t.ok(1) })`
  const failure = ['not ok 2 - sum', '  ---', '  diff: 1', '  ...']
  const cases = {
    passes: [prints('ok 1', '# { total: 1, pass: 1 }'), { passed: 1, failed: 0, shown: { length: 0 } }],
    fails: [`import t from 'tap'; t.ok(1); t.equal(1, 2, 'sum')`, { passed: 1, failed: 1, shown: [/not ok 2 - sum/] }],
    exitsWell: [prints('ok 1', ...failure, '# { total: 2, pass: 1, fail: 1 }'), { failed: 1, shown: failure }],
    strayError: [strays('setImmediate(() => { throw new Error("stray") })'), { failed: 1 }],
    strayRejection: [strays('void Promise.reject(new Error("stray"))'), { failed: 1 }],
    breaksOff: [prints('ok 1'), { failed: 1 }],
    throws: [`${prints('# { total: 1, pass: 1 }')} throw new Error('late')`, { failed: 1, shown: [/Error: late/] }],
  } as const
  const folder = t.testdir(Object.fromEntries(Object.entries(cases).map(([name, [code]]) => [`${name}.mjs`, code])))
  for (const [name, [, expected]] of Object.entries(cases)) {
    t.match(await runFile(join(folder, `${name}.mjs`), { PATH: process.env.PATH }, 600), expected, name)
  }
})

t.test('every item gets its turn, in order, with no more at once than were asked for', async (t) => {
  const started: number[] = []
  let [running, most] = [0, 0]
  await sideBySide([1, 2, 3, 4, 5], 2, async (item) => {
    started.push(item)
    most = Math.max(most, ++running)
    await new Promise(setImmediate)
    running--
  })
  t.strictSame([started, most, running], [[1, 2, 3, 4, 5], 2, 0])
})
