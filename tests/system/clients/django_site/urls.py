from django.contrib import admin
from django.urls import path
from shop.models import Order
from staff.models import Line


class LineInline(admin.TabularInline):
    model = Line
    extra = 2


admin.site.register(Order, inlines=[LineInline])
urlpatterns = [path("admin/", admin.site.urls)]
