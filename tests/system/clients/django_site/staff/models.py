"""What the manual does not show."""

from django.contrib.auth.models import AbstractUser
from django.db import models
from sideflake.django import IdField, TextIdField


class User(AbstractUser):
    id = IdField(primary_key=True)


class Line(models.Model):
    id = IdField(primary_key=True)
    order = models.ForeignKey("shop.Order", models.CASCADE)
    item = models.TextField()


class Voucher(models.Model):
    code = TextIdField(generator="code", primary_key=True, max_length=7)
    number = IdField(generator="row", editable=True)
    label = TextIdField(generator="row", editable=True)


class GiftVoucher(Voucher):
    pass


class Mistake(models.Model):
    id = IdField(generator="pin", primary_key=True)
