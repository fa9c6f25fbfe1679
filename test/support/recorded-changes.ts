import { readFileSync } from 'node:fs'

/** The records of a file in test/fixtures/changes. */
export function recordedChanges(name: string): { key: string | null; value: string | null }[] {
  const text = readFileSync(new URL(`../fixtures/changes/${name}.jsonl`, import.meta.url), 'utf8')
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
}
