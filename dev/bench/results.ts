import { existsSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { formatted } from '../reference/format.ts'
import { chart } from './chart.ts'
import type { Standings } from './standings.ts'
import { resultTables } from './tables.ts'

/** What one workload or part gave in one run, so every ratio in it is from that run. */
export interface Result {
  /** The settings and the machine, in words. */
  conditions: string
  /** Of a workload. They include the peer that stood in. */
  standings?: Standings
  /** Of any other part. */
  markdown?: string
}

/** By the name of the workload or part. */
export type Results = Readonly<Record<string, Result>>

const region = /(?<=<!-- bench:start -->)[^]*(?=<!-- bench:end -->)/

/**
 * Lays `latest` over the results that are kept in `folder`, and rewrites the page's tables and its chart from them.
 * They show `names`, in that order.
 */
export async function publish(folder: string, latest: Results, names: readonly string[]): Promise<void> {
  const [store, page] = [`${folder}/performance.json`, `${folder}/performance.md`]
  const known = { ...(await readResults(store)), ...latest }
  const results = Object.fromEntries(names.flatMap((name) => (known[name] ? [[name, known[name]] as const] : [])))
  const rows = Object.values(results).flatMap(({ standings }) => standings ?? [])
  const picture = rows.length > 0 ? '![Changes a second, by workload](performance.svg)\n\n' : ''
  const text = (await readFile(page, 'utf8')).replace(region, () => `\n\n${picture}${resultTables(results)}\n\n`)
  await writeFile(store, await formatted(JSON.stringify(results, toHundredths), store))
  await writeFile(page, await formatted(text, page))
  if (rows.length > 0) await writeFile(`${folder}/performance.svg`, chart(rows))
}

async function readResults(file: string): Promise<Results> {
  if (!existsSync(file)) return {}
  // JSON writes NaN, which stands for a figure that was not measured, as null.
  return JSON.parse(await readFile(file, 'utf8'), (_, value: unknown) => value ?? NaN) as Results
}

function toHundredths(_: string, value: unknown): unknown {
  return typeof value === 'number' ? Math.round(value * 100) / 100 : value
}
