"""The manual's lines for each ORM, type-checked and run on a real PostgreSQL."""

import psycopg
import pytest

from clients.node_app import TOOLS, NodeApp, app, manual_blocks
from harness import Sidecar

__all__ = ["app"]
COUNT = 200
TABLE = "CREATE TABLE links (id bigint PRIMARY KEY, url text NOT NULL)"
PRISMA_SETTINGS = """
generator client {
  provider = "prisma-client"
  output = "prisma"
  importFileExtension = "js"
}
datasource db {
  provider = "postgresql"
}
"""
# What stands before the manual's lines, and what inserts `urls` after them: one alone, then many.
APPS = {
    "Drizzle": (
        'import { drizzle } from "drizzle-orm/node-postgres";',
        """
        const db = drizzle({ connection: {} });
        const insert = (some: string[]) =>
          db.insert(links).values(some.map((url) => ({ url }))).returning();
        report([...(await insert([first])), ...(await insert(others))]);
        await db.$client.end();
        """,
    ),
    "Prisma": (
        """
        import { PrismaPg } from "@prisma/adapter-pg";
        import { PrismaClient } from "./prisma/client.js";
        const prisma = new PrismaClient({ adapter: new PrismaPg({}) });
        """,
        """
        report([await addLink(first), ...(await Promise.all(others.map(addLink)))]);
        await prisma.$disconnect();
        """,
    ),
    "Sequelize": (
        """
        import { Sequelize } from "sequelize";
        const sequelize = new Sequelize("postgres", "postgres", "", {
          dialect: "postgres", host: process.env.PGHOST, logging: false,
        });
        """,
        """
        await sequelize.sync();
        const one = await Link.create({ url: first });
        const many = await Link.bulkCreate(others.map((url) => ({ url })));
        report([one, ...many].map((link) => link.toJSON()));
        await sequelize.close();
        """,
    ),
    "TypeORM": (
        'import { DataSource } from "typeorm";',
        """
        const source = new DataSource({ type: "postgres", entities: [Link], synchronize: true });
        const repository = (await source.initialize()).getRepository(Link);
        const one = await repository.save(repository.create({ url: first }));
        const many = repository.create(others.map((url) => ({ url })));
        await repository.insert(many);
        report([one, ...many]);
        await source.destroy();
        """,
    ),
}
COMMON = f"""
const [first, ...others] = Array.from({{ length: {COUNT} }}, (_, at) => `/page/${{at}}`);
function report(rows: {{ id: bigint | string; url: string }}[]) {{
  for (const row of rows) console.log(`${{row.id}} ${{row.url}}`);
}}
"""


@pytest.mark.parametrize("orm", APPS)
def test_rows_get_their_keys(app: NodeApp, sidecar: Sidecar, database: str, orm: str) -> None:
    before, after = APPS[orm]
    *schema, recipe = manual_blocks(orm)
    app.write("package.json", '{"type": "module"}')
    if orm == "Prisma":
        generate_prisma_client(app, *schema)
    with psycopg.connect(host=database, user="postgres", autocommit=True) as connection:
        # The others make their table, while these two leave that to a separate program.
        if orm in ("Drizzle", "Prisma"):
            connection.execute(TABLE)
        lowest = int(sidecar.ids("snowflake")[0])
        report = app.run_typescript(
            before, recipe, COMMON, after, PGHOST=database, PGUSER="postgres"
        )
        rows = connection.execute("SELECT id, url FROM links ORDER BY id").fetchall()

    assert len(rows) == COUNT
    assert sorted(report.splitlines()) == sorted(f"{key} {url}" for key, url in rows)
    assert lowest < rows[0][0] < rows[-1][0] < int(sidecar.ids("snowflake")[0])


def generate_prisma_client(app: NodeApp, model: str) -> None:
    app.write("schema.prisma", PRISMA_SETTINGS, model)
    # Prisma would report its use, and download a program that only migrations need.
    offline = {"CHECKPOINT_DISABLE": "1", "PRISMA_SCHEMA_ENGINE_BINARY": "/bin/false"}
    app.run(TOOLS / "prisma", "generate", HOME=str(app.folder), **offline)
