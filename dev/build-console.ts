// The second half of `npm run build`.
import { mkdir, writeFile } from 'node:fs/promises'
import { bundleConsole } from '../api/console-bundle.ts'

const folder = new URL('../dist/api/console/', import.meta.url)
await mkdir(folder, { recursive: true })
for (const [name, content] of await bundleConsole()) await writeFile(new URL(name, folder), content)
