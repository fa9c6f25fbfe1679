import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

export const dockerFile = (name: string) => fileURLToPath(new URL(`../../docker/${name}`, import.meta.url))

/** The Dockerfile's instructions, each with the rest of its line. */
export const instructions = [...readFileSync(dockerFile('Dockerfile'), 'utf8').matchAll(/^([A-Z]+) (.*)$/gm)].map(
  ([, name, rest]) => ({ name, rest }),
)

export const instruction = (wanted: string) => instructions.findLast(({ name }) => name === wanted).rest

export const variablesIn = (env: string) => Object.fromEntries(env.split(' ').map((pair) => pair.split('=')))
