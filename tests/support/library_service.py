"""A small FastAPI service, written as a newcomer would, with one record that was there before."""

from datetime import date
from itertools import count
from typing import Literal

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field, HttpUrl


class NewShelf(BaseModel):
    name: str = Field(min_length=12, max_length=14)
    code: str = Field(pattern=r"^[A-Z]{2}-\d{3}$")
    capacity: int = Field(ge=100, le=500, multiple_of=25)


class Shelf(NewShelf):
    id: int


class NewBook(BaseModel):
    shelf_id: int
    title: str
    author: str
    kind: Literal["novel", "atlas"] = "novel"
    published: date | None = None


class Book(NewBook):
    id: int


class Feed(BaseModel):
    source: HttpUrl


def library():
    app, ids = FastAPI(), count(2)
    shelves = app.state.shelves = {
        1: Shelf(id=1, name="The old shelf", code="AA-001", capacity=100)
    }
    books = app.state.books = {1: Book(id=1, shelf_id=1, title="Old", author="Anonymous")}

    def found(records, key):
        if key not in records:
            raise HTTPException(404)
        return records[key]

    @app.post("/books", status_code=201)
    def add_book(book: NewBook) -> Book:
        found(shelves, book.shelf_id)
        return books.setdefault(key := next(ids), Book(id=key, **dict(book)))

    @app.get("/books/{book_id}")
    def get_book(book_id: int) -> Book:
        return found(books, book_id)

    @app.put("/books/{book_id}")
    def update_book(book_id: int, book: NewBook) -> Book:
        books[book_id] = found(books, book_id).model_copy(update=dict(book))
        return books[book_id]

    @app.delete("/books/{book_id}", status_code=204)
    def delete_book(book_id: int) -> None:
        del books[found(books, book_id).id]

    @app.delete("/books", status_code=204)
    def delete_books() -> None:
        books.clear()

    @app.post("/shelves", status_code=201)
    def create_shelf(shelf: NewShelf) -> Shelf:
        return shelves.setdefault(key := next(ids), Shelf(id=key, **dict(shelf)))

    @app.get("/shelves/{shelf_id}")
    def get_shelf(shelf_id: int) -> Shelf:
        return found(shelves, shelf_id)

    @app.delete("/shelves/{shelf_id}", status_code=204)
    def delete_shelf(shelf_id: int) -> None:
        if any(book.shelf_id == shelf_id for book in books.values()):
            raise HTTPException(409, "It is not empty.")
        del shelves[found(shelves, shelf_id).id]

    @app.post("/feeds", status_code=201)
    def add_feed(feed: Feed) -> None:
        raise AssertionError

    @app.post("/admin/reset")
    def reset() -> None:
        raise AssertionError

    return app
