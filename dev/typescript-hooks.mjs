// Blanks the types out, as Node 22.18 does by itself, so that lines and columns stay and no source map is needed.
// Tests start hundreds of threads, and each loads the sources again, so the result is kept by the file's content.
import { createHash, randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const folder = fileURLToPath(new URL('../.cache/typescript/', import.meta.url))

export async function load(url, context, next) {
  if (!/^file:[^?]*\.ts(\?|$)/.test(url)) return next(url, context)
  return { format: 'module', source: await withoutTypes(fileURLToPath(url)), shortCircuit: true }
}

export async function withoutTypes(file) {
  const source = readFileSync(file)
  const kept = folder + createHash('sha1').update(source).digest('hex')
  if (!existsSync(kept)) await keep(kept, file, source.toString())
  return readFileSync(kept)
}

async function keep(path, file, source) {
  const { default: blankTypes } = await import('ts-blank-space')
  const code = blankTypes(source, (node) => {
    throw new SyntaxError(`${file} has TypeScript that cannot be erased: ${source.slice(node.pos, node.end).trim()}`)
  })
  const draft = folder + randomUUID()
  mkdirSync(folder, { recursive: true })
  writeFileSync(draft, code)
  renameSync(draft, path)
}
